"""What docs/exporting.md says of the other exporters. A failure here means that the page is out of date."""

import pytest
import torch
from programs import BATCH, Function, load, partitions, relative_error, stock_export
from torch import nn


def test_embeddings_by_i64_are_left_out(path):
    for dtype, count in ((torch.int64, 0), (torch.int32, 1)):
        stock_export(nn.Embedding(5, 3), (torch.ones(2, dtype=dtype),), path)
        assert len(partitions(path)) == count


def test_comparisons_of_integers_need_their_profile(path):
    for profile, count in (("TOSA-1.0+FP", 0), ("TOSA-1.0+INT+FP", 1)):
        stock_export(Function(lambda _, x, y: x > y), tuple(torch.ones(2, 2, dtype=torch.int32)), path, profile)
        assert len(partitions(path)) == count


@pytest.mark.parametrize(
    "layer", [nn.Linear(4, 4), nn.LayerNorm(4), nn.TransformerEncoderLayer(4, 1, 4, batch_first=True).eval()]
)
def test_dynamic_sizes_fail(path, layer):
    x = torch.ones(2, 4) if isinstance(layer, nn.Linear) else torch.ones(2, 3, 4)
    stock_export(layer, (x,), path, "TOSA-1.1+FP+shape")
    with pytest.raises(Exception, match=r"pass|SymInt"):
        stock_export(layer, (x,), path, "TOSA-1.1+FP+shape", dynamic_shapes=({0: BATCH},))


def test_rounding_differs(path):
    x = torch.tensor([0.5, 2.5, 1.75])
    stock_export(Function(lambda _, x: (x.round(), x.to(torch.int8), x.to(torch.int16))), (x,), path)
    assert [y.tolist() for y in load(path)(x)] == [[1, 3, 2], [0, 2, 2], [0, 2, 2]]


def test_some_functions_are_inaccurate(path):
    stock_export(
        Function(lambda _, x: (x.log_softmax(0), x.log1p(), x.asin())), (x := torch.tensor([-0.5, 120]),), path
    )
    first = [float(y[0]) for y in load(path)(x)]
    assert first[0] == -torch.inf and abs(first[1] - x.log1p()[0]) > 1e-3 and abs(first[2] - x.asin()[0]) > 1e-3


def test_two_norms_after_one_layer_are_confused(path):
    layers = {"layer": nn.Conv2d(1, 1, 1), "first": nn.BatchNorm2d(1), "second": nn.BatchNorm2d(1)}
    network = Function(lambda s, x: (s.first(s.layer(x)), s.second(s.layer(-x))), **layers).eval()
    network.second.weight.fill_(100)
    stock_export(network, (x := torch.randn(1, 1, 4, 4),), path)
    assert relative_error(load(path)(x)[1], network(x)[1]) > 0.1


def test_a_negative_index_fails(path):
    inputs = (torch.ones(3, 2), torch.tensor([-1], dtype=torch.int32))
    stock_export(Function(lambda _, x, rows: x[rows]), inputs, path)
    with pytest.raises(RuntimeError, match="0x12"):
        load(path)(*inputs)


def test_weights_of_int8_are_stored_as_f32(path):
    network = Function(lambda self, x: x @ (self.weights.float() * 0.1))
    network.register_buffer("weights", torch.randint(-9, 9, (128, 128), dtype=torch.int8))
    stock_export(network, (torch.ones(1, 128),), path)
    assert path.stat().st_size > 4 * 128 * 128


def test_torch_mlir_needs_persistent_buffers():
    from torch_mlir import fx

    network = Function(lambda self, x: x + self.offset)
    network.register_buffer("offset", torch.ones(2), persistent=False)
    with pytest.raises(AssertionError, match="buffer"):
        fx.export_and_import(network, torch.ones(2), output_type="tosa")
    network._non_persistent_buffers_set.clear()
    assert "tosa.add" in str(fx.export_and_import(network, torch.ones(2), output_type="tosa"))
