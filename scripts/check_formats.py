#!/usr/bin/env python3
"""Converts every form of every network with `tosajit opt`, and has LLVM's and Arm's tools judge what it writes.

    check_formats.py MODELS [--only a,b] -- tosajit

MODELS is as for check_models.py. Needs mlir-opt-22 (Debian's mlir-22-tools), and tosa-opt, tosa-translate and
tosa_reference_model (PyPI's tosa-tools).

Each network is written in each syntax and, unless it has f64, as a flatbuffer. LLVM 22 and 24 must accept their text,
and tosajit must give the expected results on all that it wrote and on their bytecode of it. If the network is inside
the profiles and its sizes are static, so must the reference model, both on the flatbuffer and on the one that
tosa-translate makes of the text.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from check_models import mismatch

READERS = {"llvm22": ["mlir-opt-22"], "llvm24": ["tosa-opt"], "generic": ["mlir-opt-22", "tosa-opt"]}

Step = tuple[str, Callable[[], object]]
Names = tuple[list[str], list[str]]


class Fault(Exception):
    pass


def call(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise Fault(f"{Path(command[0]).name}, status {done.returncode}: {(done.stderr or done.stdout)[:200]!r}")


def port_names(text: Path, defaults: tuple[str, str]) -> Names:
    """The names of the inputs and of the outputs in text for LLVM 22. One that has none gets a default and a number."""
    with text.open() as lines:
        header = next(line for line in lines if line.lstrip().startswith("func.func"))
    inputs, outputs = (
        [name or f"{role}_{index}" for index, name in enumerate(re.findall(r'tensor<.*?>(?: \{.*?"(.*?)"\})?', part))]
        for role, part in zip(defaults, header.split(") -> ("), strict=True)
    )
    return inputs, outputs


class Network:
    def __init__(self, folder: Path, command: list[str], scratch: Path) -> None:
        self.inputs = sorted(folder.resolve().glob("input_*.npy"))
        self.expected = [np.load(path) for path in sorted(folder.glob("expected_*.npy"))]
        self.command = command
        self.scratch = scratch
        # The reference model is slow, and the forms of a network often give one file.
        self.passed: set[bytes] = set()

    def compare(self, folder: Path) -> None:
        if not self.expected:
            raise Fault("there are no expected outputs")
        for index, want in enumerate(self.expected):
            if why := mismatch(np.load(folder / f"output_{index}.npy"), want):
                raise Fault(f"output {index}: {why}")

    def run(self, model: Path) -> None:
        with tempfile.TemporaryDirectory() as out:
            call(*self.command, "run", model, "--output-dir", out, *(f"--input={path}" for path in self.inputs))
            self.compare(Path(out))

    def run_reference(self, model: Path, names: Names) -> None:
        digest = hashlib.sha256(model.read_bytes()).digest()
        if digest in self.passed:
            return
        with tempfile.TemporaryDirectory() as out:
            for index, path in enumerate(self.inputs):
                array = np.load(path)
                # A flatbuffer has no unsigned types.
                np.save(Path(out, f"input_{index}.npy"), array.view(array.dtype.str.replace("u", "i")))
            Path(out, "model.tosa").symlink_to(model)
            description: dict[str, object] = {"tosa_file": "model.tosa", "ifm_name": names[0], "ofm_name": names[1]}
            description["ifm_file"] = [f"input_{index}.npy" for index in range(len(names[0]))]
            description["ofm_file"] = [f"output_{index}.npy" for index in range(len(names[1]))]
            Path(out, "desc.json").write_text(json.dumps(description))
            call("tosa_reference_model", "--test_desc", Path(out, "desc.json"))
            self.compare(Path(out))
        self.passed.add(digest)

    def run_translated(self, text: Path, names: Names) -> None:
        model = self.scratch / "translated.tosa"
        call("tosa-translate", "--serialize", "--retain-graph-input-output-names", text, "-o", model)
        self.run_reference(model, names)

    def steps(self, source: Path) -> Iterator[Step]:
        """What to check of one form, in order."""
        step = functools.partial
        texts = {syntax: self.scratch / f"{syntax}.mlir" for syntax in READERS}
        flatbuffer, bytecode = self.scratch / "written.tosa", self.scratch / "written.mlirbc"
        for syntax, text in texts.items():
            flags = ["--signless", "--syntax", syntax, "-o", str(text)]
            yield f"write {syntax}", step(call, *self.command, "opt", source, *flags)
            yield f"run {syntax}", step(self.run, text)
        for syntax, tools in READERS.items():
            for tool in tools:
                yield f"{tool} reads {syntax}", step(call, tool, texts[syntax], "--emit-bytecode", "-o", bytecode)
                yield f"run {tool}'s bytecode of {syntax}", step(self.run, bytecode)
        yield "write a flatbuffer", step(call, *self.command, "opt", source, "--narrow-f64", "-o", flatbuffer)
        yield "run the flatbuffer", step(self.run, flatbuffer)
        # The result of `opt` is judged, since it may remove what is outside the profiles.
        if subprocess.run([*self.command, "check", texts["llvm22"]], capture_output=True).returncode != 0:
            print(f"{source}: outside the profiles, so the reference model is not asked")
            return
        if re.search(r"tensor<[0-9x]*\?", texts["llvm22"].read_text()):
            print(f"{source}: has dynamic sizes, which the reference model refuses")
            return
        names = port_names(texts["llvm22"], ("input", "output"))
        yield "the reference model runs the flatbuffer", step(self.run_reference, flatbuffer, names)
        names = port_names(texts["llvm22"], ("TosaInput", "TosaOutput"))
        yield "the reference model runs llvm24", step(self.run_translated, texts["llvm24"], names)


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("--only", default="*")
    args, command = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    if not command:
        parser.error("the command is missing")
    # Otherwise the reference model starts gdb on an error.
    os.environ["TOSA_MODEL_NO_BACKTRACE"] = "1"

    passed = failed = 0
    for folder in sorted(path for name in args.only.split(",") for path in args.models.glob(name) if path.is_dir()):
        with tempfile.TemporaryDirectory() as scratch:
            network = Network(folder, command, Path(scratch))
            for source in sorted(path for path in folder.iterdir() if path.suffix in (".mlir", ".mlirbc", ".tosa")):
                faults = 0
                for name, step in network.steps(source):
                    try:
                        step()
                    except Fault as fault:
                        print(f"{source}: {name}: {fault}", flush=True)
                        faults += 1
                        if name.startswith("write"):
                            break
                passed, failed = passed + (faults == 0), failed + (faults > 0)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main())
