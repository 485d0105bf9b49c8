#!/usr/bin/env python3
"""The first run on a board: checks each network's results, and times it beside LiteRT, with SME and without.

    board.py MODELS [--only a,b] [--threads N] [-- COMMAND...]

MODELS has a folder for each network, with model.tosa, input_*.npy, expected_*.npy and, for LiteRT, model.tflite.
The command is `cargo run --release --`, unless one is given. The table is in Markdown, and the status is 1 if a result
is wrong.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import peers

PROJECT = Path(__file__).resolve().parent.parent
CARGO = ["cargo", "run", "--quiet", "--release", "--manifest-path", str(PROJECT / "Cargo.toml"), "--"]
ROUNDS = 3


def settings(command: list[str]) -> dict[str, str]:
    """The title of each column of ours, and its `--cpu`."""
    emit = ["emit", str(PROJECT / "examples/digits/model.mlir"), "--stage", "groups", "--cpu", "native+forcesme"]
    if "into the matrix" not in subprocess.check_output(command + emit, text=True):
        return {"tosajit": "native"}
    return {"tosajit": "native", "SME off": "native+nosme", "SME everywhere": "native+forcesme"}


def files(folder: Path, flag: str, pattern: str) -> list[str]:
    return [word for path in sorted(folder.glob(pattern)) for word in (flag, str(path))]


def row(folder: Path, command: list[str], cpus: list[str], threads: int) -> tuple[list[str], bool]:
    """The cells of one network, and whether all its results are right."""
    model = [str(folder / "model.tosa"), *files(folder, "--input", "input_*.npy"), "--threads", str(threads)]
    expected = files(folder, "--expect", "expected_*.npy")
    runs = (
        subprocess.run([*command, "run", *model, *expected, "--cpu", cpu], stdout=subprocess.DEVNULL) for cpu in cpus
    )
    wrong = [cpu for cpu, run in zip(cpus, runs, strict=True) if run.returncode != 0]
    verdict = f"**wrong** with {', '.join(wrong)}" if wrong else "right" if expected else "not checked"

    def ours(cpu: str) -> float:
        bench = [*command, "bench", *model, "--cpu", cpu, "--json", "--seconds", "0.25"]
        return float(json.loads(subprocess.check_output(bench))["median_ms"])

    inputs = [np.load(path) for path in sorted(folder.glob("input_*.npy"))]
    tflite = folder / "model.tflite"
    litert = [peers.litert(tflite, inputs, threads)] if tflite.exists() else []
    rounds = [[*map(ours, cpus), *map(peers.median_ms, litert)] for _ in range(ROUNDS)]
    times = [min(column) for column in zip(*rounds, strict=True)]
    ratio = [f"{times[0] / times[-1]:.2f}"] if litert else ["", ""]
    return [f"`{folder.name}`", verdict, *(f"{ms:.3g}" for ms in times), *ratio], not wrong


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("--only", type=lambda names: names.split(","))
    parser.add_argument("--threads", type=int, default=1)
    args, command = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :] or CARGO
    names = args.only or sorted(path.parent.name for path in args.models.glob("*/model.tosa"))
    if not names:
        parser.error(f"no folder of {args.models} has a model.tosa")

    columns = settings(command)
    titles = ["Network", "Results", *(f"{title}, ms" for title in [*columns, "LiteRT"]), "Ratio to LiteRT"]
    print("|", " | ".join(titles), "|\n|---|---|" + "--:|" * (len(titles) - 2))
    are_right = True
    for name in names:
        cells, is_right = row(args.models / name, command, list(columns.values()), args.threads)
        print("|", " | ".join(cells), "|", flush=True)
        are_right &= is_right
    return int(not are_right)


if __name__ == "__main__":
    sys.exit(main())
