"""Turns a module's convolutions and linear layers into int8.

A convolutional network keeps its accuracy with one scale for each tensor, found beforehand, and then needs no floats
between its layers. A transformer does not: a few of its activations are far larger than the rest. So a linear layer
finds a scale for each row of its input as it runs, and what lies between such layers stays in floats.
"""

import copy
import math
import operator
from collections.abc import Iterable

import torch
from executorch.backends.arm.quantizer import get_symmetric_quantization_config
from executorch.backends.arm.quantizer.arm_quantizer_utils import mark_node_as_annotated
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import QuantizationAnnotation, Quantizer, SharedQuantizationSpec

aten = torch.ops.aten
CONVOLUTIONS = {
    *(
        form
        for convolution in (aten.conv1d, aten.conv2d, aten.conv3d)
        for form in (convolution.default, convolution.padding)
    ),
    aten.conv_transpose2d.input,
}
# These stay in int8 if all their inputs are. The first give their results a scale of their own, and the others keep it.
ARITHMETIC = {aten.add.Tensor, aten.mul.Tensor}
TABLES = {aten.sigmoid.default, aten.silu.default, aten.hardsigmoid.default, aten.hardswish.default}
MOVES = {aten.cat.default, aten.max_pool2d.default, aten.pad.default, aten.upsample_nearest2d.vec}
LARGEST = 127


def quantize(program: ExportedProgram, calibration: Iterable[tuple[object, ...]]) -> GraphModule:
    """Nothing in the program may work in place."""
    module = program.module(check_guards=False)  # Those are a call that the quantizer cannot follow.
    if any(node.target in CONVOLUTIONS for node in module.graph.nodes):
        # The copy spares the user's weights and buffers.
        module = quantize_convolutions(copy.deepcopy(module), calibration)
    quantize_linear_layers(module)
    return module


def quantize_convolutions(module: GraphModule, calibration: Iterable[tuple[object, ...]]) -> GraphModule:
    separate_convolutions(module)
    initial = {name: buffer.clone() for name, buffer in module.named_buffers()}
    observed, count = prepare_pt2e(module, ConvolutionQuantizer()), 0
    for inputs in calibration:
        observed(*inputs)
        count += 1
    if count == 0:
        raise ValueError("the calibration has no inputs")
    # The calibration has moved any mutable buffers on.
    for name, buffer in observed.named_buffers():
        if name in initial:
            buffer.copy_(initial[name])
    module = convert_pt2e(observed)
    for clamp in [node for node in module.graph.nodes if node.meta.pop("is_fused", False)]:
        finish_clamp(clamp)
    return module


def separate_convolutions(module: GraphModule) -> None:
    """Folding a batch norm and quantizing a bias both change constants, and take no heed of their other users."""
    graph = module.graph
    for node in [node for node in graph.nodes if node.target in CONVOLUTIONS]:
        for index, constant in enumerate(node.args[1:3], 1):
            if isinstance(constant, Node) and constant.op == "get_attr":
                name = f"{node.name}_operand_{index}"
                module.register_parameter(name, torch.nn.Parameter(operator.attrgetter(constant.target)(module), False))
                with graph.inserting_before(node):
                    node.update_arg(index, graph.get_attr(name))
                node.args[index].meta = dict(constant.meta)
        if len(node.users) > 1 or not has_float_constants(node):
            for norm in [
                user for user in node.users if user.target == aten._native_batch_norm_legit_no_training.default
            ]:
                with graph.inserting_before(norm):
                    norm.update_arg(0, graph.call_function(aten.clone.default, (node,)))
                norm.args[0].meta = {"val": node.meta["val"]}
    module.recompile()


def finish_clamp(clamp: Node) -> None:
    """Quantizing does a clamp's work, unless a cat has widened its range. Then the clamp stays, in floats."""
    graph, source, quantize = clamp.graph, clamp.args[0], next(iter(clamp.users))
    scale, zero_point, least, greatest, _ = parameters = quantize.args[1:]
    top = {aten.relu.default: math.inf, aten.relu6.default: 6}.get(clamp.target) or clamp.args[2]
    if zero_point == least and (greatest - zero_point - 0.5) * scale < top:
        clamp.replace_all_uses_with(source)
        graph.erase_node(clamp)
        return
    with graph.inserting_before(clamp):
        integers = graph.call_function(quantize.target, (source, *parameters))
        dequantize = torch.ops.quantized_decomposed.dequantize_per_tensor.default
        clamp.update_arg(0, graph.call_function(dequantize, (integers, *parameters)))


class ConvolutionQuantizer(Quantizer):
    """Marks the convolutions, and what lies between them, as Arm's passes expect. Its own quantizer marks all."""

    def annotate(self, model: GraphModule) -> GraphModule:
        config = get_symmetric_quantization_config()
        activation, integers = config.input_activation, set[Node]()
        for node in model.graph.nodes:
            sources, output = node.all_input_nodes, activation
            if node.target in CONVOLUTIONS and has_float_constants(node) and not is_grouped_transposed(node):
                specs = [activation, config.get_weight_qspec(node), config.get_bias_qspec(node)]
            elif not sources or not integers.issuperset(sources):
                continue
            elif node.target in TABLES or (node.target in ARITHMETIC and is_of_two_tensors(node)):
                specs = [activation] * len(sources)
            elif node.target in MOVES and (node.target != aten.pad.default or pads_with_zeros(node)):
                output = SharedQuantizationSpec((sources[0], node))
                specs = [activation] + [output] * (len(sources) - 1)
            else:
                continue
            last, *others = node.users or [node]
            if others or node.target in MOVES | TABLES or not is_clamp_from_zero(last):
                last = node
            else:
                last.meta["is_fused"] = True
                last.meta["quantization_annotation"] = QuantizationAnnotation(output_qspec=output, _annotated=True)
            inputs = dict(zip(sources, specs, strict=False))
            node.meta["quantization_annotation"] = QuantizationAnnotation(inputs, output if last is node else None)
            mark_node_as_annotated(node)
            integers.add(last)
        return model

    def validate(self, model: GraphModule) -> None:
        pass


def has_float_constants(convolution: Node) -> bool:
    x, *constants = convolution.all_input_nodes
    return x.meta["val"].dtype == torch.float32 and all(constant.op == "get_attr" for constant in constants)


def is_grouped_transposed(convolution: Node) -> bool:
    """No axis of its weights is that of the output's channels."""
    return convolution.target == aten.conv_transpose2d.input and convolution.args[6:7] not in ((), (1,))


def is_of_two_tensors(node: Node) -> bool:
    return not node.kwargs and all(isinstance(argument, Node) for argument in node.args)


def pads_with_zeros(pad: Node) -> bool:
    return pad.args[2:] in ((), ("constant",), ("constant", None), ("constant", 0))


def is_clamp_from_zero(node: Node) -> bool:
    is_relu6 = node.target == aten.hardtanh.default and node.args[1:2] == (0,)
    return is_relu6 or node.target in (aten.relu.default, aten.relu6.default)


def quantize_linear_layers(module: GraphModule) -> None:
    graph, stored = module.graph, set[str]()
    for node in list(graph.nodes):
        if node.target == aten.linear.default:
            x, weight, *rest = node.args
            bias = next(iter(rest), None)
        elif node.target == aten.addmm.default and not node.kwargs:
            bias, x, weight = node.args
        else:
            continue
        values = operator.attrgetter(weight.target)(module) if weight.op == "get_attr" else None
        if not isinstance(values, torch.nn.Parameter) or values.dtype != torch.float32 or values.dim() != 2:
            continue
        name = f"{weight.target}_for_{node.target}".replace(".", "_")
        if name not in stored:
            stored.add(name)
            integers, scales = quantize_rows(values if node.target == aten.linear.default else values.T)
            module.register_buffer(f"{name}_integers", integers.T.contiguous())
            module.register_buffer(f"{name}_scales", scales.flatten())
        with graph.inserting_before(node):
            operands = (x, graph.get_attr(f"{name}_integers"), graph.get_attr(f"{name}_scales"), bias)
            node.replace_all_uses_with(graph.call_function(int8_linear, operands))
        graph.erase_node(node)
    graph.eliminate_dead_code()
    module.recompile()


def quantize_rows(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    largest = rows.abs().amax(-1, keepdim=True).clamp(min=1e-30)
    return (rows * (LARGEST / largest)).round().to(torch.int8), largest * (1 / LARGEST)


def int8_linear(
    x: torch.Tensor, weights: torch.Tensor, scales: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    integers, row_scales = quantize_rows(x.reshape(-1, x.shape[-1]))
    y = torch._int_mm(integers, weights).float() * row_scales * scales
    return (y if bias is None else y + bias).reshape(*x.shape[:-1], scales.shape[0])
