#!/usr/bin/env python3
"""Runs the Python and the console blocks of Markdown pages, in order, as a reader would.

    check_docs.py PAGE...

All share one Python namespace, and one folder that has a link to each entry of the project. In a console block, a line
that starts with `$ ` is a command, and each of the others must be part of what the command before it prints.
"""

import contextlib
import importlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run_console(block: str) -> None:
    for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *expected = entry.replace("\\\n", "").splitlines()
        print("$", command, flush=True)
        printed = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, text=True, check=True).stdout
        if missing := [line for line in expected if line not in printed]:
            sys.exit(f"it did not print {missing}, but:\n{printed}")
    importlib.invalidate_caches()  # It may have installed a module.


def main() -> None:
    pages = [Path(page).read_text() for page in sys.argv[1:]]
    blocks = [block for page in pages for block in re.findall(r"^```(python|console)\n(.*?)^```", page, re.S | re.M)]
    if not blocks:
        sys.exit(__doc__)
    namespace: dict[str, object] = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for entry in ROOT.iterdir():
            Path(entry.name).symlink_to(entry)
        for language, block in blocks:
            if language == "python":
                exec(block, namespace)
            else:
                run_console(block)
    print(f"all {len(blocks)} blocks ran")


if __name__ == "__main__":
    main()
