"""Programs from Arm's stock partitioner, in ExecuTorch's Python runtime."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
import tosajit
from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc
from executorch.extension.pybindings.portable_lib import _threadpool_get_thread_count, _unsafe_reset_threadpool
from executorch.runtime import Runtime
from programs import BATCH, Accumulator, Classifier, Function, Split, load, partitions, replace_once, stock_export
from torch import nn
from torch.testing import assert_close


def test_f32(path):
    network, x = Classifier(), torch.randn(2, 3, 8, 8)
    stock_export(network, (x,), path)
    assert [name for name, _ in partitions(path)] == ["TOSABackend"]
    assert_close(load(path)(x), [network(x)])


def test_int8_after_one_import(path, tmp_path):
    x = torch.randn(2, 3, 8, 8)
    expected = stock_export(Classifier(), (x,), path, "TOSA-1.0+INT")(x)
    torch.save(x, tmp_path / "x")
    script = f"""
import torch, tosajit_executorch
from executorch.runtime import Runtime
torch.save(Runtime.get().load_program({str(path)!r}).load_method("forward").execute([torch.load("x")]), "y")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    [found] = torch.load(tmp_path / "y")
    # PyTorch simulates the integers in floats, and may round a step the other way.
    assert_close(found, expected, rtol=0, atol=2.5 * float(expected.max() - expected.min()) / 255)
    assert_close(found, torch.from_numpy(tosajit.load(path)(x.numpy())[0]), rtol=0, atol=0)


def test_several_partitions(path):
    network, x = Split(), torch.randn(1, 3, 8, 8)
    stock_export(network, (x,), path)
    assert len(partitions(path)) == 2
    assert_close(load(path)(x), [network(x)])


def test_a_mutable_buffer(path):
    network, x = Accumulator(0.0), torch.randn(1, 2, 4)
    stock_export(network, (x,), path)
    run = load(path)
    for _ in range(3):
        assert_close(run(x), [network(x)])


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("shape", [(3, 6, 5), (3, 1, 5), (3, 1, 1), (1, 6, 5)])
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_dimension_orders_and_a_dynamic_batch(path, layout, shape, is_dynamic):
    layers = {"wide": nn.Conv2d(shape[0], 4, 1), "narrow": nn.Conv2d(shape[0], 1, 1)}
    network = Function(lambda self, x: (self.wide(x), self.narrow(x), x.relu()), **layers).to(memory_format=layout)
    example = torch.randn(2, *shape).to(memory_format=layout)
    stock_export(network, (example,), path, dynamic_shapes=(({0: BATCH},),) if is_dynamic else None)
    run = load(path)
    for batch in (1, 8, 3, 1) if is_dynamic else (2,):
        x = torch.randn(batch, *shape).to(memory_format=layout)
        assert_close(run(x), list(network(x)))


@pytest.mark.parametrize("channels", [1, 3])
def test_a_dynamic_size_of_1_is_not_taken_for_the_only_channel(path, channels):
    def image(height, width):
        return torch.randn(2, height, width, channels).permute(0, 3, 1, 2)

    layer = nn.Conv2d(channels, 1, 1).to(memory_format=torch.channels_last)
    network = Function(lambda self, x: (self.layer(x), x.relu()), layer=layer)
    sizes = {axis: torch.export.Dim(name, min=1, max=9) for axis, name in ((2, "height"), (3, "width"))}
    stock_export(network, (image(6, 5),), path, dynamic_shapes=((sizes,),))
    run = load(path)
    for x in (image(1, 5), image(6, 1), image(1, 1), image(9, 9)):
        assert_close(run(x), list(network(x)))


def test_an_input_with_a_dynamic_size_of_1_is_not_taken_for_channels_last(path):
    def heads(count, width):
        return torch.randn(2, 3, count, width).transpose(1, 2)

    network = Function(lambda _, x: x.amax(3, keepdim=True))
    sizes = {axis: torch.export.Dim(name, min=1, max=9) for axis, name in ((1, "count"), (3, "width"))}
    stock_export(network, (heads(4, 5),), path, dynamic_shapes=((sizes,),))
    assert_close(load(path)(x := heads(1, 5)), [network(x)])


def test_scalars_and_other_types(path):
    network = Function(lambda _, x, y, flags: (x * 2, y + y, flags.logical_not()))
    inputs = (torch.tensor(1.5), torch.randn(5).half(), torch.tensor([True, False]))
    stock_export(network, inputs, path)
    assert len(partitions(path)) == 1
    assert_close(load(path)(*inputs), list(network(*inputs)))


def test_an_input_that_the_partition_has_dropped(path, capfd):
    network = Function(lambda _, unused, x: torch.ones_like(unused) + x)
    stock_export(network, inputs := (torch.randn(2, 3), torch.randn(3)), path)
    assert_close(load(path)(*inputs), [network(*inputs)])

    stock_export(network, inputs := (torch.randn(3), torch.randn(3)), path)
    with pytest.raises(RuntimeError, match="0x23"):
        load(path)(*inputs)
    assert "does not say which of those it has dropped" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (
            (torch.ones(2, 3), 1),
            (torch.ones(3, 2), 1),
            "takes (Float[3, 2]) in the order of memory, but is given (Float[2, 3])",
        ),
        ((torch.ones(2, 3), 1), (torch.ones(2, 3).half(), 1), "takes (Half[2, 3])"),
        ((torch.ones(3, 3), 0), (torch.ones(3, 3), 1), "the method's is Float[1, 3]"),
    ],
)
def test_a_partition_that_does_not_suit_its_method(path, tmp_path, capfd, ours, theirs, message):
    other = tmp_path / "other.pte"
    for (x, axis), file in ((ours, path), (theirs, other)):
        stock_export(Function(lambda _, x, axis=axis: x.amax(axis, keepdim=True)), (x,), file)
    [(_, old)], [(_, new)] = partitions(path), partitions(other)
    replace_once(path, old, new.ljust(len(old), b"\0"))
    with pytest.raises(RuntimeError, match="0x12"):
        load(path)(ours[0])
    assert message in capfd.readouterr().err


def test_a_damaged_blob(path, capfd):
    stock_export(Classifier(), (torch.randn(1, 3, 8, 8),), path)
    intact, [(_, blob)] = path.read_bytes(), partitions(path)
    half = len(blob) // 2
    for damaged in (bytes(len(blob)), b"\xfc\xff\xff\x7f" + blob[4:], blob[:half] + b"\xff" * (len(blob) - half)):
        path.write_bytes(intact)
        replace_once(path, blob, damaged)
        with pytest.raises(RuntimeError, match="0x:23"):
            load(path)
        with pytest.raises(tosajit.InvalidModelError) as raised:
            tosajit.load(damaged)
        assert f"tosajit: {str(raised.value)[:100]}" in capfd.readouterr().err


def test_a_bad_index_is_an_error(path, capfd):
    network, rows = nn.Embedding(5, 3), torch.tensor([4, 0], dtype=torch.int32)
    stock_export(network, (rows,), path)
    with pytest.raises(RuntimeError, match="0x12"):
        load(path)(rows + 73)
    assert "77" in capfd.readouterr().err
    assert_close(load(path)(rows), [network(rows)])


def events_of_two_runs(path, x):
    program = Runtime.get().load_program(path, enable_etdump=True, debug_buffer_size=1 << 20)
    method = program.load_method("forward")
    outputs = [method.execute([x]) for _ in range(2)]
    program.write_etdump_result_to_file(str(path.with_suffix(".etdp")), str(path.with_suffix(".bin")))
    runs = deserialize_from_etdump_flatcc(path.with_suffix(".etdp").read_bytes()).run_data[-2:]
    return outputs, [[event.profile_event for event in run.events if event.profile_event] for run in runs]


def test_the_profiler_gets_each_kernel(path):
    network, x = Classifier(), torch.randn(1, 3, 32, 32)
    stock_export(network, (x,), path)
    steps = tosajit.load(partitions(path)[0][1]).profile(runs=1).steps
    outputs, runs = events_of_two_runs(path, x)
    assert_close(outputs, [[network(x)]] * 2)
    for events in runs:
        kernels = [event for event in events if event.delegate_debug_id_str]
        [call] = [event for event in events if event.name == "DELEGATE_CALL"]
        assert [kernel.delegate_debug_id_str.split()[1] for kernel in kernels] == [step.operators for step in steps]
        assert call.start_time <= kernels[0].start_time < kernels[-1].end_time <= call.end_time


def test_the_pool_is_executorchs_and_changes_no_result(path):
    def time_by_thread():
        return {
            task.name: int((task / "schedstat").read_text().split()[0]) for task in Path("/proc/self/task").iterdir()
        }

    network, x = nn.Conv2d(32, 64, 5), torch.randn(1, 32, 96, 96)
    stock_export(network, (x,), path)
    usual = _threadpool_get_thread_count()
    try:
        _unsafe_reset_threadpool(1)
        alone, without_pool = load(path)(x), time_by_thread()
        _unsafe_reset_threadpool(3)
        run, before = load(path), time_by_thread()
        results = [run(x) for _ in range(20)]
        after = time_by_thread()
    finally:
        _unsafe_reset_threadpool(usual)
    workers = after.keys() - without_pool.keys()
    assert len(workers) == 2 and any(after[worker] > before[worker] for worker in workers)
    assert_close(results, [alone] * 20, rtol=0, atol=0)
