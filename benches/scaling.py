#!/usr/bin/env python3
"""Shows how the time and the memory of a compilation grow with a model.

    scaling.py [--operators 10000,100000] [--gigabytes 0.25,2.5] -- tosajit [BENCH FLAG...]

Each figure is of one `tosajit bench --runs 1`: the process's CPU time, and its peak resident memory, which counts the
mapped file. The models for --gigabytes are written to the temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

T = "tensor<4x16xi32>"
Body = Callable[[int], Iterator[str]]


def constant(name: str, values: str, ty: str) -> str:
    return f'%{name} = "tosa.const"() <{{values = dense<{values}> : {ty}}}> : () -> {ty}'


def step(index: int, operand: str) -> list[str]:
    """Two operators, which no other step shares."""
    return [
        constant(f"c{index}", str(index + 1), T),
        f"%v{index + 1} = tosa.{('bitwise_xor', 'maximum', 'sub')[index % 3]} {operand}, %c{index} : ({T}, {T}) -> {T}",
    ]


def chain(operators: int) -> Iterator[str]:
    yield f"func.func @main(%v0: {T}) -> {T} {{"
    for index in range(operators // 2):
        yield from step(index, f"%v{index}")
    yield f"return %v{operators // 2} : {T} }}"


def chain_of_moves(operators: int) -> Iterator[str]:
    yield f"func.func @main(%v0: {T}) -> {T} {{"
    for index in range(operators):
        yield f"%v{index + 1} = tosa.reverse %v{index} {{axis = {index % 2} : i32}} : ({T}) -> {T}"
    yield f"return %v{operators} : {T} }}"


def fan(operators: int, joined: bool) -> Iterator[str]:
    count = operators // 2
    names, types = ", ".join(f"%v{index + 1}" for index in range(count)), ", ".join([T] * count)
    whole = f"tensor<{4 * count}x16xi32>"
    yield f"func.func @main(%v0: {T}) -> ({whole if joined else types}) {{"
    for index in range(count):
        yield from step(index, "%v0")
    if joined:
        yield f"%all = tosa.concat {names} {{axis = 0 : i32}} : ({types}) -> {whole}"
    yield f"return %all : {whole} }}" if joined else f"return {names} : {types} }}"


def layers(count: int) -> Iterator[str]:
    """Products with 25 MB of int8 weights each."""
    row, sums, weights, zero = "tensor<1x1x5000xi8>", "tensor<1x1x5000xi32>", "tensor<1x5000x5000xi8>", "tensor<1xi8>"
    yield f"func.func @main(%v0: {row}) -> {row} {{"
    yield constant("z", "0", zero)
    for index in range(count):
        yield constant(f"w{index}", f'"0x{np.random.default_rng(index).bytes(25_000_000).hex()}"', weights)
        yield f"%s{index} = tosa.matmul %v{index}, %w{index}, %z, %z : ({row}, {weights}, {zero}, {zero}) -> {sums}"
        yield f"%v{index + 1} = tosa.cast %s{index} : ({sums}) -> {row}"
    yield f"return %v{count} : {row} }}"


def report(name: str, size: str, lines: Iterator[str], command: list[str], as_flatbuffer: bool = False) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.mlir")
        with model.open("w") as file:
            file.writelines(line + "\n" for line in lines)
        if as_flatbuffer:
            subprocess.run([command[0], "opt", model, "-o", model := model.with_suffix(".tosa")], check=True)
        child = subprocess.Popen([command[0], "bench", model, "--runs=1", *command[1:]], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{name} of {size} failed")
    print(f"| {name} | {size} | {usage.ru_utime + usage.ru_stime:.2f} | {usage.ru_maxrss / 1024:.0f} |", flush=True)


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--operators", default="10000,100000")
    parser.add_argument("--gigabytes", default="0.25,2.5")
    args, command = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    if not command:
        parser.error("the command is missing")

    print("| Graph | Size | CPU seconds | Peak MiB |\n|---|--:|--:|--:|")
    shapes: dict[str, Body] = {
        "Chain": chain,
        "Chain of moves": chain_of_moves,
        "Fan into outputs": lambda operators: fan(operators, joined=False),
        "Fan into a concat": lambda operators: fan(operators, joined=True),
    }
    for name, body in shapes.items():
        for operators in map(int, filter(None, args.operators.split(","))):
            report(name, f"{operators:,} operators", body(operators), command)
    for gigabytes in filter(None, args.gigabytes.split(",")):
        report(
            "Layers", f"{gigabytes} GB of weights", layers(round(float(gigabytes) * 40)), command, as_flatbuffer=True
        )


if __name__ == "__main__":
    main()
