"""Plugs tosajit into Arm's tosa_verif_run_tests, with this folder on PYTHONPATH:

    tosa_verif_run_tests --sut-module tosajit_runner --recursive --test TESTS \\
        [--sut-module-args "tosajit_runner:path/to/tosajit refmodel --backend cranelift"]

The argument is the command to run, which may start with an emulator. The default is `tosajit refmodel`.
"""

import shlex
import subprocess
from argparse import Namespace
from pathlib import Path

from tosa_tools.runner.tosa_test_runner import TosaTestRunner


class TosaSUTRunner(TosaTestRunner):  # type: ignore[misc]
    def __init__(self, args: Namespace, runner_args: list[str], test: Path) -> None:
        # With this flag, the base class turns a graph that is stored as JSON into a flatbuffer.
        super().__init__(Namespace(**vars(args) | {"binary": True}), runner_args, test)

    def runTestGraph(self) -> tuple[int, str | None]:
        command = shlex.split(" ".join(self.runnerArgs)) or ["tosajit", "refmodel"]
        flags = ["--tosa_level", self.args.tosa_level, "--test_desc", self.descFile]
        done = subprocess.run(command + flags, capture_output=True, text=True)
        result = TosaTestRunner.TosaGraphResult
        statuses = {0: result.TOSA_VALID, 1: result.TOSA_UNPREDICTABLE, 2: result.TOSA_ERROR}
        return statuses.get(done.returncode, result.OTHER_ERROR), done.stderr or None
