#!/usr/bin/env python3
"""Times every operator alone, beside a memcpy and, if asked, Arm's reference model.

    sweep.py [--only add,mul] [--reference] [--report FILE.md] -- tosajit [BENCH FLAG...]

The memcpy copies as many bytes as the operator reads and writes together. Each time is the least of many runs, taken
right after the other. The reference model's is that of its process, less that of one that loads the test and evaluates
nothing. The status is 1 if a map, a reduction or a move takes more than --at-most times its memcpy, or if anything is
slower than the reference model.
"""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from importlib import metadata
from pathlib import Path

import numpy as np
from operator_graphs import Case, cases


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def memcpy_seconds(size: int) -> float:
    source, target = np.ones(size + 64, np.uint8), np.ones(size + 64, np.uint8)
    start, end = ((array.ctypes.data + 63) // 64 * 64 for array in (source, target))
    copy, call = (min(timeit.repeat(lambda n=n: ctypes.memmove(end, start, n), number=4, repeat=60)) for n in (size, 0))  # type: ignore[misc]
    return (copy - call) / 4


def reference_seconds(tosajit: str, folder: Path, inputs: list[Path], results: int) -> float:
    output_of(tosajit, "opt", folder / "graph.mlir", "-o", folder / "graph.tosa")
    description = {
        "tosa_file": "graph.tosa",
        "ifm_name": [f"input_{index}" for index in range(len(inputs))],
        "ifm_file": [path.name for path in inputs],
        "ofm_name": [f"output_{index}" for index in range(results)],
        "ofm_file": [f"reference_{index}.npy" for index in range(results)],
    }
    (folder / "desc.json").write_text(json.dumps(description))
    model = str(metadata.distribution("tosa-tools").locate_file("tosa_tools/bin/tosa_reference_model"))

    def seconds(evaluates: int) -> float:
        command = [model, f"--test_desc={folder / 'desc.json'}", f"--eval={evaluates}", "--output_tensors=0"]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"TOSA_MODEL_NO_BACKTRACE": "1"})
        return time.perf_counter() - start

    # A short evaluation can drown in the noise of starting a process. A time that is not positive is taken again.
    for _ in range(5):
        first = seconds(1)
        whole = min([first] + [seconds(1) for _ in range(4 if first < 0.05 else 0)])
        if (evaluation := whole - min(seconds(0) for _ in range(5))) > 0:
            break
    return evaluation


def measure(case: Case, command: list[str], reference: bool) -> tuple[float, int, float, float | None]:
    """Our seconds, the bytes read and written, the memcpy's seconds and the reference model's."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "graph.mlir").write_text(case.text())
        arrays = [operand.data for operand in case.operands if not operand.is_constant]
        inputs = [folder / f"input_{index}.npy" for index in range(len(arrays))]
        flags: list[str | Path] = [folder / "graph.mlir", *command[1:]]
        for path, array in zip(inputs, arrays, strict=True):
            np.save(path, array)
            flags += ["--input", path]
        output_of(command[0], "run", *flags, "--output-dir", folder)
        written = sum(np.load(path).nbytes for path in folder.glob("output_*.npy"))
        touched = written + sum(written if index in case.partly_read else x.nbytes for index, x in enumerate(arrays))
        ours = json.loads(output_of(command[0], "bench", *flags, "--seconds", "0.05", "--json"))["min_ms"] / 1e3
        copy = memcpy_seconds(touched)
        theirs = reference_seconds(command[0], folder, inputs, len(case.results)) if reference else None
        return ours, touched, copy, theirs


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", type=lambda text: text.split(","), default=[])
    parser.add_argument("--reference", action="store_true", help="also time the reference model, from tosa-tools")
    parser.add_argument("--at-most", type=float, default=4.0)
    parser.add_argument("--report", type=Path, help="also write the table to this file")
    args, command = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    if not command:
        parser.error("the command is missing")

    lines = [
        "| Operator | Case | µs | GB/s | Time over memcpy's | Reference model's over ours |",
        "|---|---|--:|--:|--:|--:|",
    ]
    print(*lines, sep="\n")
    slow = []
    for case in (case for case in cases() if not args.only or case.operator in args.only):
        ours, touched, copy, theirs = measure(case, command, args.reference)
        ratio = f"{ours / copy:.1f}" if case.kind == "memory" else f"({ours / copy:.1f})"
        lead = "" if theirs is None else f"{theirs / ours:.0f}"
        lines.append(
            f"| {case.operator} | {case.variant} | {ours * 1e6:.1f} | {touched / ours / 1e9:.1f} | {ratio} | {lead} |"
        )
        print(lines[-1], flush=True)
        if (case.kind == "memory" and ours > args.at_most * copy) or (theirs is not None and ours > theirs):
            slow.append(f"{case.operator} ({case.variant})")
    if args.report:
        args.report.write_text("\n".join(lines) + "\n")
    print(f"too slow: {', '.join(slow) or 'none'}")
    return int(bool(slow))


if __name__ == "__main__":
    sys.exit(main())
