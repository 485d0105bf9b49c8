#!/usr/bin/env python3
"""Writes embedding/: a lookup in a table of 32 random int8 vectors, rescaled per channel."""

from pathlib import Path

import numpy as np
from tosa_text import Graph

WORDS, CHANNELS = 32, 8
TOKENS = np.array([[3, 1, 4, 1, 5, 31]], np.int32)


def main() -> None:
    random = np.random.default_rng(0)
    graph = Graph("tokens", TOKENS.shape, "i32")
    table = graph.const(random.integers(-128, 128, (1, WORDS, CHANNELS), np.int8))
    rows = graph.op("row_gather", [table, graph.input, graph.scalar(1, "i32")], (*TOKENS.shape, CHANNELS), "i8")
    graph.rescale(rows, random.uniform(0.2, 0.9, CHANNELS), graph.scalar(0, "i8"), graph.scalar(-3, "i8"))
    comment = f"Looks up {TOKENS.size} tokens in a table of {WORDS} random vectors. Written by ../make_embedding.py."
    print(graph.save(Path(__file__).parent / "embedding", comment, "vectors", TOKENS))


if __name__ == "__main__":
    main()
