#!/usr/bin/env python3
"""Makes the ExecuTorch programs of tests/executorch, with the inputs and outputs of those that tosajit runs.

    executorch_fixtures.py [NAME...]

It needs ExecuTorch 1.5 and its Arm backend. The outputs are PyTorch's, or those of ExecuTorch's own kernels.
"""

import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import executorch.extension.pybindings.portable_lib  # which the next library links to
import executorch.kernels.quantized  # noqa: F401 (registers the kernels that quantize)
import numpy as np
import torch
from executorch.backends.arm import quantizer as arm
from executorch.backends.arm.ao_ext import MXFPOpConfig, to_mxfp
from executorch.backends.arm.quantizer import arm_quantizer
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.lowered_backend_module import get_lowered_backend_modules
from torch import Tensor, nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

FOLDER = Path(__file__).resolve().parents[1] / "tests/executorch"
FLOATS, INTEGERS = "TOSA-1.0+FP", "TOSA-1.0+INT+int16"


class Function(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs)


def export(function: Callable[..., Any], *inputs: Any) -> Any:
    return torch.export.export(function if isinstance(function, nn.Module) else Function(function), inputs)


def lower(methods: Any, profile: str = FLOATS, **options: Any) -> Any:
    partitioner, config = TOSAPartitioner(TosaCompileSpec(profile)), EdgeCompileConfig(_check_ir_validity=False)
    return to_edge_transform_and_lower(methods, partitioner=[partitioner], compile_config=config, **options)


def save(name: str, edge: Any, inline: bool = False) -> None:
    config = ExecutorchBackendConfig(extract_delegate_segments=not inline, segment_alignment=16)
    (FOLDER / f"{name}.pte").write_bytes(edge.to_executorch(config).buffer)


def save_values(name: str, inputs: Sequence[Any], outputs: Tensor | Sequence[Any]) -> None:
    inputs = [value for value in inputs if isinstance(value, Tensor)]
    for side, values in ("inputs", inputs), ("outputs", [outputs] if isinstance(outputs, Tensor) else outputs):
        arrays = [np.asarray(value, order="C") for value in values if value is not None]
        np.savez_compressed(FOLDER / f"{name}.{side}.npz", *arrays)


def save_all(name: str, function: Callable[..., Any], *inputs: Any, profile: str = FLOATS) -> None:
    save(name, lower(export(function, *inputs), profile))
    save_values(name, inputs, function(*inputs))


def interface() -> None:
    """Every way in which the order and the number of a method's values differ from its partition's."""

    def function(a: Tensor, _unused: Tensor, b: Tensor, number: int, factor: Tensor) -> tuple[object, ...]:
        product = (b - a) * factor + number
        return product.sum(), product, a, None, product, 7

    inputs = (torch.randn(2, 3), torch.ones(4, dtype=torch.uint8), torch.randn(2, 3), 3, torch.tensor(1.5))
    save("interface", lower(export(function, *inputs)), inline=True)
    save_values("interface", inputs, function(*inputs))


def dropped() -> None:
    """The partition is given a tensor that it does not declare, as it needs only the shape."""

    def function(a: Tensor, b: Tensor) -> Tensor:
        return torch.ones_like(a) + b

    save_all("dropped", function, torch.randn(2, 3), torch.randn(3))
    save("ambiguous", lower(export(function, torch.randn(3), torch.randn(3))))


def constant() -> None:
    """A constant that is an output stays outside the partition."""

    class Table(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.register_buffer("table", torch.randn(2, 3))

        def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
            return x * 2, self.table

    save_all("constant", Table(), torch.randn(2, 3))


def channels_last() -> None:
    save_all("channels_last", nn.Conv2d(3, 2, 2), torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last))


def dynamic() -> None:
    module = Function(lambda a, b: (a - b).relu())
    shapes = {"inputs": ({0: torch.export.Dim("rows", max=8)}, None)}
    program = torch.export.export(module, (torch.randn(2, 3), torch.randn(1, 3)), dynamic_shapes=shapes)
    save("dynamic", lower(program, "TOSA-1.1+FP+shape"))
    inputs = (torch.randn(5, 3), torch.randn(1, 3))
    save_values("dynamic", inputs, module(*inputs))


def methods() -> None:
    x = torch.randn(4)
    programs = {"encode": export(lambda x: x * 2, x), "decode": export(lambda x: x - 1, x)}
    save("methods", lower(programs, constant_methods={"get_length": 4}))
    save("only_method", lower({"decode": export(lambda x: x - 1, x)}))
    save_values("methods", [x], x - 1)


def quantized(name: str, config: Any, boundary: Any = None) -> None:
    """The partition only picks among its integers, so the results show each rounding of the kernels around it."""
    spec, example = TosaCompileSpec(INTEGERS), torch.randn(1, 2, 1, 64).repeat(1, 1, 2, 1) + 1
    quantizer = arm.TOSAQuantizer(spec).set_global(config)
    if boundary:
        quantizer.set_io(boundary)
    observed = prepare_pt2e(export(nn.MaxPool2d((2, 1)), example).module(check_guards=False), quantizer)
    observed(example)
    edge = lower(export(convert_pt2e(observed), example), INTEGERS)
    first, *_, last = (node for node in edge.exported_program().graph.nodes if "quantize_per" in str(node.target))
    scale, zero_point, least, greatest, dtype = first.args[1:]

    # Ties and their neighbours, over the whole range and past it.
    ties = (torch.linspace(least - 3, greatest + 3, 42).round() - zero_point + 0.5) * scale
    values = torch.cat([ties, ties.nextafter(ties + 1), ties.nextafter(ties - 1), torch.tensor([-1e12, 1e12])])
    x = values.view(1, 2, 1, 64).repeat(1, 1, 2, 1)
    kernels = torch.ops.quantized_decomposed
    integers = kernels.quantize_per_tensor.out(x, *first.args[1:], out=torch.empty(x.shape, dtype=dtype))
    picked = integers[:, :, :1].contiguous()
    save_values(name, [x], kernels.dequantize_per_tensor.out(picked, *last.args[1:], out=torch.empty(picked.shape)))
    save(name, edge)


def integers() -> None:
    quantized("int8", arm.get_symmetric_quantization_config())
    quantized("int16", arm.get_symmetric_a16w8_quantization_config())
    quantized("uint8", arm.get_symmetric_quantization_config(), arm_quantizer.get_uint8_io_quantization_config())


def blocks() -> None:
    """The greatest value of each row is one at which the rules for a block's scale differ."""
    for name, dtype, greatest in ("mxfp4", torch.float4_e2m1fn_x2, 6.0), ("mxfp8", torch.float8_e4m3fn, 448.0):
        module = nn.Sequential(nn.Linear(32, 4))
        to_mxfp(module, MXFPOpConfig(weight_dtype=dtype))
        x = torch.rand(4, 32) * 2 - 1
        x[:, 0] = torch.tensor([0.99, 1.0, 1.02, 1.13])
        # Only the smallest values of a block of FP8 show what its scale is.
        x[:, 1:] *= 1 if name == "mxfp4" else 2**-15
        if name == "mxfp8":
            module[0].weight_qdata.view(torch.uint8)[..., 0] = 0
        save_all(name, module, x * greatest, profile="TOSA-1.1+FP+mxfp")


def refused() -> None:
    class Counter(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.register_buffer("total", torch.zeros(4))

        def forward(self, x: Tensor) -> Tensor:
            self.total.add_(x)
            return self.total * 2

    x = torch.randn(4)
    save("mutable", lower(export(Counter(), x)))
    save("mixed", lower(export(lambda x: (x * 2).sort().values.sort(descending=True).values + 1, x)))
    for name, backend in ("compiled", "TosajitCompiledBackend"), ("other_backend", "XnnpackBackend"):
        edge = lower(export(lambda x: x * 2, x))
        [partition] = get_lowered_backend_modules(edge.exported_program().graph_module)
        partition._backend_id, partition._processed_bytes = backend, b"not TOSA"
        save(name, edge)


def main() -> None:
    logging.disable(logging.WARNING)
    FOLDER.mkdir(exist_ok=True)
    for make in interface, dropped, constant, channels_last, dynamic, methods, integers, blocks, refused:
        if make.__name__ in sys.argv[1:] or not sys.argv[1:]:
            torch.manual_seed(0)
            with torch.no_grad():
                make()


if __name__ == "__main__":
    main()
