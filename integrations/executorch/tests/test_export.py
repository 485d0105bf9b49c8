"""`tosajit_executorch.export`."""

import copy
import platform

import pytest
import torch
import tosajit
from programs import BATCH, Accumulator, Classifier, Function, Split, load, partitions, relative_error, replace_once
from torch import nn
from torch.testing import assert_close

from tosajit_executorch import Report, _partition, export, trust_compiled

HOST = "cortex-a53" if platform.machine() == "aarch64" else "x86-64-v2"
FOREIGN = "x86-64-v3" if platform.machine() == "aarch64" else "neoverse-n1"


def encoder():
    return nn.Sequential(nn.Embedding(50, 32), nn.TransformerEncoderLayer(32, 2, 64, batch_first=True))


def test_f32(path):
    network, x = Classifier(), torch.randn(2, 3, 8, 8)
    assert export(network, (x,), path) == Report(partitions=1, left={})
    assert_close(load(path)(x), [network(x)])
    assert_close(torch.from_numpy(tosajit.load(path)(x.numpy())[0]), network(x))


@pytest.mark.parametrize(
    "network", [Classifier, lambda: nn.Sequential(nn.Conv2d(3, 32, 4, 4), nn.Flatten(), nn.Linear(128, 9))]
)
def test_int8_convolutions(path, network):
    network, samples = network(), [(torch.randn(2, 3, 8, 8) * 5,) for _ in range(8)]
    # The example's range would not do.
    assert export(network, (torch.zeros(2, 3, 8, 8),), path, int8=True, calibration=iter(samples)).left == {}
    assert 1e-5 < relative_error(load(path)(*samples[0])[0], network(*samples[0])) < 0.03
    products = [step for step in tosajit.load(path).profile(runs=1).steps if "conv2d" in step.operators]
    assert products and all("rescale" in step.operators for step in products)


def test_int8_linear_layers_keep_a_row_that_is_far_smaller_than_another(path):
    network, x = nn.Linear(256, 256, bias=False), torch.randn(3, 256) * torch.tensor([[1e4], [1e-4], [0]])
    export(network, (x,), path, int8=True)
    [y] = load(path)(x)
    assert all(1e-5 < relative_error(y[row], network(x)[row]) < 0.02 for row in (0, 1)) and not y[2].any()
    assert path.stat().st_size < 1.2 * 256 * 256


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-5), (True, 0.02)])
def test_a_transformer_with_a_dynamic_batch_and_length(path, int8, tolerance):
    network, sizes = encoder(), ({0: BATCH, 1: torch.export.Dim("length", max=32)},)
    assert export(network, (torch.randint(50, (2, 7)),), path, int8=int8, dynamic_shapes=sizes).partitions == 1
    run = load(path)
    for shape in ((2, 7), (1, 32), (8, 1), (3, 5)):
        tokens = torch.randint(50, shape)
        assert relative_error(run(tokens)[0], network.eval()(tokens)) < tolerance


def test_a_dynamic_batch_over_several_partitions(path):
    network = Split()
    report = export(network, (torch.randn(2, 3, 8, 8),), path, dynamic_shapes=({0: BATCH},))
    assert report == Report(partitions=2, left={"aten::topk": 1})
    run = load(path)
    for batch in (8, 1, 3):
        assert_close(run(x := torch.randn(batch, 3, 8, 8)), [network(x)])


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-6), (True, 0.005)])
def test_a_mutable_buffer_starts_as_it_is_in_the_module(path, int8, tolerance):
    network, x = Accumulator(3.0), torch.randn(1, 2, 4)
    export(network, (x,), path, int8=int8, calibration=[(x,)] * 4 if int8 else None)
    run = load(path)
    for _ in range(3):
        assert relative_error(run(x)[0], network(x)) < tolerance


@pytest.mark.parametrize("int8", [False, True])
def test_the_module_is_exported_for_inference_and_left_as_it_was(path, int8):
    network, x = nn.Sequential(Classifier(), nn.Dropout()).train(), torch.randn(2, 3, 8, 8)
    before = copy.deepcopy(network.state_dict())
    export(network, (x,), path, int8=int8)
    assert all(part.training for part in network.modules())
    assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert relative_error(load(path)(x)[0], network.eval()(x)) < 0.03


@pytest.mark.parametrize(
    "function",
    [
        lambda _, x: x.round(),
        lambda _, x: x.to(torch.int8),
        lambda _, x: x.to(torch.int16),
        lambda _, x: x.to(torch.int32),
        lambda _, x: x.half().to(torch.int32),
        lambda _, x: x.round().to(torch.int8),
        lambda _, x: x.round().to(torch.int32),
    ],
)
def test_rounding_is_pytorchs(path, function):
    x = torch.cat([torch.arange(-20, 21) / 4, torch.tensor([0.49999997, -0.49999997, -1e-20, 126.5])])
    assert export(Function(function), (x,), path) == Report(partitions=1, left={})
    assert_close(load(path)(x), [function(None, x)], rtol=0, atol=0)


def test_attention_to_nothing_gives_zeros(path):
    network = Function(lambda _, x, mask: nn.functional.scaled_dot_product_attention(x, x, x, mask))
    x, mask = torch.randn(1, 2, 3, 4), torch.tensor([[True, False, True], [False] * 3, [True] * 3])
    assert export(network, (x, mask), path) == Report(partitions=1, left={})
    [y] = load(path)(x, mask)
    assert_close(y, network(x, mask))
    assert not y[:, :, 1].any()


def test_an_input_that_is_not_needed_and_a_negative_index(path):
    network = Function(lambda _, unused, x, rows: (torch.ones_like(unused) + x)[rows] * 2)
    inputs = (torch.randn(3, 2), torch.randn(3, 2), torch.tensor([-1, 0], dtype=torch.int32))
    export(network, inputs, path)
    assert_close(load(path)(*inputs), [network(*inputs)])


@pytest.mark.parametrize("token", [-1, 5, 2**32 + 1])
def test_a_token_out_of_range_is_an_error(path, token):
    export(nn.Embedding(5, 3), (torch.tensor([1, 2]),), path)
    with pytest.raises(RuntimeError, match="0x12"):
        load(path)(torch.tensor([1, token]))


def test_control_flow(path):
    network = Function(lambda _, x: torch.cond(x.sum() > 0, lambda x: x.sin() * 2, lambda x: x.exp() + 1, (x,)))
    assert export(network, (torch.ones(4),), path).partitions == 3
    for x in (torch.ones(4), -torch.ones(4)):
        assert_close(load(path)(x), [network(x)])


def test_what_tosajit_refuses_is_left_to_executorch(path):
    # Integers divide by a constant of 0 here, which TOSA does not allow, and which PyTorch's tracing lets pass.
    network = Function(lambda self, x, counts: (self.layer(x), counts // self.zero), layer=nn.Linear(4, 4))
    network.register_buffer("zero", torch.zeros(2, dtype=torch.int32))
    with pytest.warns(UserWarning, match="aten::(div|floor_divide) is left to ExecuTorch.*InvalidModelError"):
        report = export(network, (torch.ones(1, 4), torch.ones(2, dtype=torch.int32)), path)
    assert report.partitions == 1 and sum(report.left.values()) == 1


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-6), (True, 0.03)])
def test_a_layer_that_does_not_lower_is_left_to_executorch(path, monkeypatch, int8, tolerance):
    def lower(program, spec, real=_partition.lower):
        if any(tuple(getattr(node.meta.get("val"), "shape", ())) == (8, 1, 3, 3) for node in program.graph.nodes):
            raise NotImplementedError("no depthwise convolutions")
        return real(program, spec)

    monkeypatch.setattr(_partition, "lower", lower)
    network, x = Classifier(), torch.randn(1, 3, 8, 8)
    with pytest.warns(UserWarning, match="aten::convolution is left to ExecuTorch.*no depthwise convolutions"):
        report = export(network, (x,), path, int8=int8)
    assert report.partitions == 2 and report.left["aten::convolution"] == 1
    assert relative_error(load(path)(x)[0], network(x)) < tolerance


def test_a_saved_image_runs_once_it_is_trusted(path, capfd):
    network, x = Split(), torch.randn(1, 3, 8, 8)
    export(network, (x,), path, cpus=[FOREIGN, HOST])
    assert [(name, blob[1:5]) for name, blob in partitions(path)] == [("TosajitCompiledBackend", b"TJIT")] * 2
    with pytest.raises(RuntimeError, match="0x:22"):
        load(path)
    assert "trust_compiled" in capfd.readouterr().err
    trust_compiled()
    assert_close(load(path)(x), [network(x)])


def test_a_saved_image_for_some_shapes(path, capfd):
    network, sizes = Classifier().to(memory_format=torch.channels_last), ({0: BATCH},)
    batches = [torch.randn(batch, 3, 8, 6).to(memory_format=torch.channels_last) for batch in (1, 5, 2)]
    export(network, (batches[2],), path, dynamic_shapes=sizes, cpus=HOST, shapes=[[x.shape] for x in batches[:2]])
    trust_compiled()
    run = load(path)
    for x in batches[:2]:
        assert_close(run(x), [network(x)])
    with pytest.raises(RuntimeError, match="0x12"):
        run(batches[2])
    assert "not compiled for the input shapes" in capfd.readouterr().err


def test_a_saved_image_for_one_shape_below_the_maximum(path):
    def image(height):
        return torch.randn(1, 3, height, 5).to(memory_format=torch.channels_last)

    network, x = nn.Conv2d(3, 1, 1).to(memory_format=torch.channels_last), image(1)
    sizes = ({2: torch.export.Dim("height", min=1, max=9)},)
    export(network, (image(6),), path, dynamic_shapes=sizes, cpus=HOST, shapes=[[x.shape]])
    trust_compiled()
    assert_close(load(path)(x), [network(x)])


def test_a_saved_image_that_is_damaged_or_for_another_cpu(path, capfd):
    trust_compiled()
    export(nn.Linear(4, 4), (torch.ones(1, 4),), path, cpus=FOREIGN)
    with pytest.raises(RuntimeError, match="0x:30"):
        load(path)
    assert FOREIGN in capfd.readouterr().err

    export(nn.Linear(4, 4), (torch.ones(1, 4),), path, cpus=HOST)
    [(_, blob)] = partitions(path)
    replace_once(path, blob, blob[:-1] + bytes([blob[-1] ^ 1]))
    with pytest.raises(RuntimeError, match="0x:23"):
        load(path)
    assert "damaged" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"cpus": "pentium"}, tosajit.Error, "pentium"),
        ({"calibration": []}, ValueError, "for int8"),
        ({"int8": True, "calibration": []}, ValueError, "no inputs"),
        ({"cpus": HOST, "dynamic_shapes": ({0: BATCH},)}, ValueError, "give shapes"),
        ({"cpus": HOST, "dynamic_shapes": ({0: BATCH},), "shapes": [[(9, 3, 4)]]}, ValueError, "do not suit"),
        ({"cpus": HOST, "dynamic_shapes": ({0: BATCH},), "shapes": [[(2, 3, 5)]]}, ValueError, "do not suit"),
        ({"dynamic_shapes": ({0: torch.export.Dim("any")},)}, ValueError, "maximum"),
    ],
)
def test_a_failure_keeps_the_old_file(path, options, error, message):
    path.write_text("old")
    with pytest.raises(error, match=message):
        export(nn.Conv1d(3, 3, 1), (torch.ones(2, 3, 4),), path, **options)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def norm():
    layer = nn.BatchNorm2d(4).eval()
    for values in (layer.weight, layer.bias, layer.running_mean):
        values.normal_()
    return layer


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-5), (True, 0.04)])
@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda s, x: [torch.cat([s.a(x).relu(), s.b(x)], 1)], id="relu before cat"),
        pytest.param(lambda s, x: [torch.cat([s.relu6(s.a(x * 9)), s.b(x * 9).relu()], 1)], id="relu6 before cat"),
        pytest.param(lambda s, x: [s.a(x * 0.1), s.a(x)], id="a layer that is called twice"),
        pytest.param(lambda s, x: [s.n(y := s.a(x)), y], id="a norm beside another user"),
        pytest.param(lambda s, x: [s.n(s.a(x)), s.m(s.a(x + 1)), s.a(x * 2)], id="two norms after one layer"),
        pytest.param(lambda s, x: [s.n(nn.functional.conv2d(x, s.a.weight * 2))], id="a norm after computed weights"),
        pytest.param(lambda s, x: [s.up(s.a(x))], id="a grouped transposed convolution"),
    ],
)
def test_layers_that_share(path, function, int8, tolerance):
    layers = {"a": nn.Conv2d(4, 4, 3), "b": nn.Conv2d(4, 4, 3), "up": nn.ConvTranspose2d(4, 6, 3, 2, groups=2)}
    network, x = Function(function, n=norm(), m=norm(), relu6=nn.ReLU6(), **layers), torch.randn(2, 4, 12, 12)
    export(network, (x,), path, int8=int8)
    assert max(map(relative_error, load(path)(x), network(x))) < tolerance


@pytest.mark.parametrize("int8", [False, True])
def test_examples_that_are_one_transposed_tensor_which_the_module_changes(path, int8):
    network = Function(lambda self, x, y: self.layer(x.mul_(2)) - y, layer=nn.Conv1d(2, 2, 1))
    example, sizes = torch.randn(2, 9, 2).transpose(1, 2), torch.export.ShapesCollection()
    before, sizes[example] = example.clone(), {0: BATCH}
    export(network, (example, example), path, int8=int8, dynamic_shapes=sizes)
    assert torch.equal(example, before)
    x, y = torch.rand(2, 8, 2, 9)
    assert relative_error(load(path)(x.clone(), y)[-1], network(x, y)) < 0.02


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("order", ["delay", "swap"])
def test_buffers_that_take_each_others_values(path, order, int8):
    def step(self, x):
        old = self.b.clone()
        self.b.copy_(self.a)
        self.a.copy_(x * 2 if order == "delay" else old)
        return old

    network = Function(step)
    network.register_buffer("a", torch.randn(4))
    network.register_buffer("b", torch.randn(4))
    export(network, (torch.ones(4),), path, int8=int8)
    run = load(path)
    for x in torch.randn(4, 4):
        assert_close(run(x), [network(x)])


def test_a_broadcast_constant_is_stored_small(path):
    network = Function(lambda self, x: x + self.row.expand(512, 512) * 2)
    network.register_buffer("row", torch.randn(512))
    x = torch.randn(512, 512)
    assert export(network, (x,), path).left == {}
    assert path.stat().st_size < 20_000
    assert_close(load(path)(x), [network(x)])
