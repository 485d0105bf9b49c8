"""The CMake target, with the whole library and with the runtime-only one."""

import subprocess
from pathlib import Path

import executorch
import pytest
import torch
from programs import Classifier
from torch.testing import assert_close

from tosajit_executorch import export

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]


def build(folder, *flags):
    subprocess.run([ROOT / "capi/install.sh", *flags, folder / "prefix"], check=True)
    prefixes = f"-DCMAKE_PREFIX_PATH={folder / 'prefix'};{executorch.__path__[0]}"
    # One build has the shared library, and the other the static one.
    library = f"-DTOSAJIT_EXECUTORCH_LIBRARY=tosajit::{'static' if flags else 'tosajit'}"
    subprocess.run(["cmake", "-S", HERE / "app", "-B", folder, prefixes, library], check=True)
    subprocess.run(["cmake", "--build", folder, "--parallel", "2"], check=True)
    return lambda *arguments: subprocess.run([folder / "app", *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return build(tmp_path_factory.mktemp("whole"))


@pytest.fixture(scope="module")
def runtime_only(tmp_path_factory):
    return build(tmp_path_factory.mktemp("runtime-only"), "--runtime-only")


def exported(path, **options):
    network, x = Classifier(), torch.ones(1, 3, 32, 32)
    export(network, (x,), path, **options)
    return network(x)[0]


def lent_bytes(run, expected):
    assert run.returncode == 0, run.stderr
    lent, *scores = run.stdout.split()
    assert_close(torch.tensor(list(map(float, scores))), expected)
    return int(lent)


def test_the_arena_is_borrowed_if_the_temporary_allocator_has_room(whole, path):
    expected = exported(path)
    assert lent_bytes(whole(path, 1 << 20), expected) > 2 * 8 * 32 * 32 * 4
    cramped = whole(path, 4096)
    assert lent_bytes(cramped, expected) < 4096
    assert cramped.stderr.count("Memory allocation failed") == 1


def test_trust_in_one_file(whole, path):
    expected = exported(path, cpus="native")
    refused = whole(path, 1 << 20)
    assert refused.returncode == 1 and "trust_compiled" in refused.stderr
    assert lent_bytes(whole(path, 1 << 20, "trust"), expected) > 0


def test_the_runtime_only_library_runs_just_saved_images(runtime_only, path):
    expected = exported(path, cpus="native")
    assert lent_bytes(runtime_only(path, 1 << 20), expected) > 0
    assert runtime_only(path, 1 << 20, "distrust").returncode == 1
    exported(path)
    refused = runtime_only(path, 1 << 20)
    assert refused.returncode == 1 and "the partition is not compiled" in refused.stderr
