#!/usr/bin/env python3
"""Checks that no innermost loop of a product touches the stack, in the code for each named CPU.

    check_spills.py MODELS... [--cpus a,b] -- tosajit [EMIT FLAG...]

MODELS are files, or folders to search for them. Nothing is run, so any host can check any CPU.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from os import cpu_count
from pathlib import Path

from replay import models_in, named_cpus

PRODUCT = re.compile(r"conv\dd|matmul")
MULTIPLY = re.compile(r"v?(fmadd|pmaddwd|pdp|mulp|pmull)|fmla|sdot|smmla|smlal|smull")
BRANCH = re.compile(r"(j[a-z]+|b|b\.[a-z]+|cbn?z)\s.*?0x([0-9a-f]+)$")
STACK = re.compile(r"\[r?sp\b")


def innermost_loops(code: list[tuple[int, str]]) -> Iterator[list[str]]:
    previous_end = -1
    for end, instruction in code:
        branch = BRANCH.match(instruction)
        if branch and (start := int(branch[2], 16)) <= end:
            if start > previous_end:
                yield [text for offset, text in code if start <= offset <= end]
            previous_end = end


def spills(listing: str) -> tuple[int, list[str]]:
    """How many loops of multiplies the listing has, and a line for each that touches the stack."""
    count, faults = 0, []
    for kernel in re.split(r"(?m)^; kernel ", listing)[1:]:
        heading = kernel.partition("\n")[0]
        code = [(int(offset, 16), text) for offset, text in re.findall(r"(?m)^\s*([0-9a-f]+):  (.*)$", kernel)]
        for body in innermost_loops(code) if PRODUCT.search(heading) else ():
            if any(map(MULTIPLY.match, body)):
                count += 1
                if accesses := sum(bool(STACK.search(text)) for text in body):
                    faults.append(f"kernel {heading}: {accesses} of {len(body)} instructions")
    return count, faults


def main() -> int:
    split = sys.argv.index("--")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--cpus", type=lambda names: names.split(","))
    args, (command, *flags) = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]

    def check(job: tuple[Path, str]) -> tuple[int, list[str]]:
        model, cpu = job
        emit = [command, "emit", str(model), "--stage", "asm", "--cpu", cpu, *flags]
        count, faults = spills(subprocess.run(emit, stdout=subprocess.PIPE, text=True, check=True).stdout)
        return count, [f"{model} for {cpu}, {fault}" for fault in faults]

    models = [model for path in args.models for model in models_in(path)]
    with ThreadPoolExecutor(cpu_count()) as pool:
        results = list(pool.map(check, product(models, args.cpus or named_cpus(Path(command)))))
    loops, faults = sum(count for count, _ in results), [fault for _, faults in results for fault in faults]
    print(*faults, f"{len(faults)} of {loops} loops of multiplies touch the stack", sep="\n")
    return int(bool(faults) or not loops)


if __name__ == "__main__":
    sys.exit(main())
