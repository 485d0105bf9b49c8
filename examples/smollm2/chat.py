#!/usr/bin/env python3
"""Streams a language model's answer to a prompt, from the folder that export.py wrote."""

import argparse
import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tosajit
import transformers


class LanguageModel:
    def __init__(self, folder: Path, threads: int) -> None:
        # The first two outputs are the keys and the values, and so are the last two inputs.
        self.prefill, self.decode = (
            tosajit.load(folder / f"{name}.mlirbc", states={0: 2, 1: 3}, threads=threads)
            for name in ("prefill", "decode")
        )
        self.chunk = size(self.prefill.inputs[0], 0)
        self.capacity = size(self.decode.states[0], 1)

    def continuation(self, prompt: list[int]) -> Iterator[int]:
        """The likeliest tokens, until the cache is full."""
        *start, token = prompt
        # No token sees a later position, so the padding of the last chunk is overwritten before it counts.
        padded = np.array(start + [0] * (-len(start) % self.chunk), np.int32)
        for first in range(0, len(start), self.chunk):
            self.prefill(padded[first : first + self.chunk], np.arange(first, first + self.chunk, dtype=np.int32))
        self.prefill.swap_states(self.decode)
        for position in range(len(start), self.capacity):
            [logits] = self.decode(np.array([token], np.int32), np.array([position], np.int32))
            token = int(logits.argmax())
            yield token


def size(tensor: tosajit.TensorInfo, axis: int) -> int:
    return (tensor.shape and tensor.shape[axis]) or 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=256, help="the most tokens of the answer")
    parser.add_argument("--threads", type=int, default=0, help="0 is one per core")
    args = parser.parse_args()

    model = LanguageModel(args.folder, args.threads)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.folder)
    turns = [{"role": "user", "content": args.prompt}]
    prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)
    if len(prompt) > model.capacity:
        parser.error(f"the prompt has {len(prompt)} tokens, and the cache {model.capacity}: export with --capacity")

    streamer, times = transformers.TextStreamer(tokenizer, skip_special_tokens=True), [time.perf_counter()]
    for token in itertools.islice(model.continuation(prompt), max(args.tokens, 1)):
        times.append(time.perf_counter())
        if token == tokenizer.eos_token_id:
            break
        streamer.put(np.array([token]))
    streamer.end()
    print(f"prompt: {len(prompt)} tokens, {len(prompt) / (times[1] - times[0]):.0f} per second", file=sys.stderr)
    if decoded := len(times) - 2:
        print(f"answer: {decoded + 1} tokens, {decoded / (times[-1] - times[1]):.0f} per second", file=sys.stderr)


if __name__ == "__main__":
    main()
