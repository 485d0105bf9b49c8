#!/usr/bin/env python3
"""Checks that a change leaves the generated code as it was.

    replay.py BEFORE AFTER MODELS... [--cpus a,b] [--every N] [-- EMIT FLAG...]

BEFORE and AFTER are each a commit, which is built under target/replay, or a tosajit command that is already built.
MODELS are files, or folders to search for them. For each model and each named CPU, this compares the machine code
(`emit --stage bin`) and the plan. A model that is refused must be refused by both. The status is 1 if any differ.
"""

import argparse
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SUFFIXES = (".tosa", ".mlir", ".mlirbc")


def command_of(version: str) -> Path:
    if Path(version).is_file():
        return Path(version).resolve()
    commit = subprocess.check_output(["git", "rev-parse", f"{version}^{{commit}}"], cwd=ROOT, text=True).strip()
    home = ROOT / "target/replay"
    command, source = home / f"tosajit-{commit}", home / "source"
    if not command.exists():
        shutil.rmtree(source, ignore_errors=True)
        source.mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        # Cargo goes by the files' times, so they must be new.
        subprocess.run(["tar", "--extract", "--touch", "--directory", source], input=archive, check=True)
        subprocess.run(["cargo", "build", "--release", "--locked", "--target-dir", home], cwd=source, check=True)
        shutil.copy(home / "release/tosajit", command)
    return command


def named_cpus(command: Path) -> list[str]:
    usage = subprocess.check_output([command, "emit", "-h"], text=True)
    [names] = re.findall(r"possible values: native, ([^]]*)]", usage)
    return re.split(r",\s*", names)


def models_in(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.suffix in SUFFIXES) if path.is_dir() else [path]


def emit(command: Path, arguments: list[str], stage: str) -> bytes | None:
    done = subprocess.run([command, "emit", "--stage", stage, *arguments], capture_output=True)
    if done.returncode not in (0, 1):
        sys.exit(f"{command} emit {' '.join(arguments)}: {done.stderr.decode(errors='replace')}")
    return None if done.returncode else done.stdout


def verdict(commands: list[Path], arguments: list[str]) -> str:
    for stage, what in [("bin", "code"), ("plan", "plan")]:
        before, after = (emit(command, arguments, stage) for command in commands)
        if before != after:
            return f"the {what} differs" if before is not None and after is not None else "only one refuses it"
        if before is None:
            return "refused"
    return "same"


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("versions", nargs=2, metavar="BEFORE AFTER")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--cpus", help="only these [default: all that BEFORE names]")
    parser.add_argument("--every", type=int, default=1, help="only every Nth pair of a model and a CPU")
    options = parser.parse_args(sys.argv[1:split])

    commands = [command_of(version) for version in options.versions]
    cpus = options.cpus.split(",") if options.cpus else named_cpus(commands[0])
    models = [model for path in options.models for model in models_in(path)]
    cases = [[str(model), "--cpu", cpu, *sys.argv[split + 1 :]] for model in models for cpu in cpus][:: options.every]
    with ThreadPoolExecutor(cpu_count()) as threads:
        verdicts = list(threads.map(lambda arguments: verdict(commands, arguments), cases))
    for arguments, found in zip(cases, verdicts, strict=True):
        if found not in ("same", "refused"):
            print(f"{' '.join(arguments)}: {found}")
    same, refused = verdicts.count("same"), verdicts.count("refused")
    print(f"{same} identical, {len(cases) - same - refused} different, {refused} refused by both")
    return int(same == 0 or same + refused < len(cases))


if __name__ == "__main__":
    sys.exit(main())
