"""Each function that is delegated must be as accurate as ExecuTorch's own kernel, whatever Arm's passes make of it."""

import pytest
import torch
from programs import Function, load
from torch.nn import functional

from tosajit_executorch import export

NAMES = """
    abs acos acosh asin asinh atan atanh ceil celu cos cosh elu erf erfinv exp expm1 floor gelu hardsigmoid hardswish
    hardtanh leaky_relu log log10 log1p log2 logit logsigmoid mish neg reciprocal relu round rsqrt selu sigmoid sign
    silu sin sinh softplus softsign sqrt square tan tanh trunc
"""
UNARY = {name: getattr(torch, name, None) or getattr(functional, name) for name in NAMES.split()} | {
    "gelu by tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "cube": lambda x: x**3,
    "inverse square": lambda x: x**-2,
    "power of a half": lambda x: x**0.5,
    "power of 1.5": lambda x: x**1.5,
    "power of 2": lambda x: 2**x,
    "softmax": lambda x: x.reshape(-1, 5).softmax(-1),
    "log_softmax": lambda x: x.reshape(-1, 5).log_softmax(-1),
}
BINARY = {
    name: getattr(torch, name)
    for name in ("atan2", "div", "floor_divide", "fmod", "maximum", "minimum", "pow", "remainder")
} | {"div, truncated": lambda x, y: torch.div(x, y, rounding_mode="trunc")}

MAGNITUDES = torch.tensor([0, 1e-8, 1e-4, 1e-3, 2e-3, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.9999, 1, 1.001, 1.5])
MAGNITUDES = torch.cat([MAGNITUDES, torch.tensor([2, 3, 4, 6, 7.3, 10, 19, 50, 88, 120, 300, 1e4])])
VALUES = torch.cat([MAGNITUDES, -MAGNITUDES[1:]])


@pytest.mark.parametrize("functions", [UNARY, BINARY])
def test_against_pytorch(path, functions):
    inputs = (VALUES,) if functions is UNARY else tuple(torch.cartesian_prod(VALUES, VALUES).T.contiguous())
    network = Function(lambda _, *inputs: [function(*inputs) for function in functions.values()])
    export(network, inputs, path)
    wrong = {}
    for name, found, expected in zip(functions, load(path)(*inputs), network(*inputs), strict=True):
        # Where there is no answer, TOSA may give any.
        is_wrong = (~torch.isclose(found, expected, rtol=2e-5, atol=1e-6) & ~expected.isnan()).flatten()
        if is_wrong.any():
            wrong[name] = torch.stack([*inputs, found.flatten(), expected.flatten()], 1)[is_wrong][:3].tolist()
    assert not wrong, "\n".join(f"{name}: {rows}" for name, rows in wrong.items())


def test_resizing_by_a_factor(path):
    forms = [(mode, factor) for mode in ("nearest", "bilinear") for factor in (2, 0.5, 1.5, 1.3)]
    network = Function(lambda _, x: [functional.interpolate(x, None, factor, mode) for mode, factor in forms])
    for shape, left in (((1, 2, 10, 20), 0), ((1, 2, 7, 9), 6)):
        x = torch.randn(shape)
        assert sum(export(network, (x,), path).left.values()) == left
        torch.testing.assert_close(load(path)(x), network(x))
