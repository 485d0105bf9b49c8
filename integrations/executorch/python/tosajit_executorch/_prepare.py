"""Rewrites a program so that the partitioner can take more of it."""

from typing import Any

import torch
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import (
    ExportedProgramPassBase,
    ExportedProgramPassResult,
    ExportPass,
    NodeMetadata,
    ProxyValue,
)
from executorch.exir.passes.constant_prop_pass import (
    _DEFAULT_SKIP_TARGETS,
    constant_prop_pass,
    get_constant_placeholder_dict,
)
from torch.export import ExportedProgram
from torch.export.graph_signature import TensorArgument
from torch.fx import Node

aten = ops.edge.aten


def functionalize(program: ExportedProgram) -> ExportedProgram:
    """Nothing then works in place."""
    program, names = program.run_decompositions({}), torch.ops.aten
    graph, signature = program.graph, program.graph_signature
    # Decomposing changes strides that a view may rely on, and a reshape now means the same.
    for view in graph.find_nodes(op="call_function", target=names.view.default):
        view.target = names.reshape.default

    # ExecuTorch writes the mutated tensors one after another, so an old value that is wanted later needs a copy.
    # It would take a clone for needless.
    mutated = {*mutated_buffers(program), *signature.user_inputs_to_mutate.values()}
    output = graph.output_node()
    results = list(output.args[0])
    for index, result in enumerate(results):
        if isinstance(result, Node) and origin(result).name in mutated:
            same = names.logical_or if result.meta["val"].dtype == torch.bool else names.maximum
            with graph.inserting_before(output):
                results[index] = graph.call_function(same.default, (result, result))
            results[index].meta = {"val": result.meta["val"]}
            signature.output_specs[index].arg = TensorArgument(results[index].name)
    output.args = (tuple(results),)
    program.graph_module.recompile()
    return program


def mutated_buffers(program: ExportedProgram) -> list[str]:
    """The names of their placeholders."""
    signature = program.graph_signature
    return [
        name for name, buffer in signature.inputs_to_buffers.items() if buffer in signature.buffers_to_mutate.values()
    ]


def origin(node: Node) -> Node:
    """The node whose memory this one may come to share."""
    names = torch.ops.aten
    while getattr(node.target, "is_view", False) or node.target in (
        names.clone.default,
        names.copy.default,
        names._to_copy.default,
    ):
        node = node.args[1 if node.target == names.copy.default else 0]
    return node


def decompose(program: ExportedProgram) -> ExportedProgram:
    """Opens attention up as PyTorch does, but for its softmax, and batch norms too."""
    stock, names = torch.export.default_decompositions(), torch.ops.aten
    opened = (
        names.scaled_dot_product_attention.default,
        names._scaled_dot_product_attention_math.default,
        names._scaled_dot_product_flash_attention_for_cpu.default,
    )
    own = {names._safe_softmax.default: safe_softmax, names._native_batch_norm_legit_no_training.default: batch_norm}
    return program.run_decompositions({op: stock[op] for op in opened} | own)


def batch_norm(
    x: torch.Tensor,
    weight: torch.Tensor | None,
    bias: torch.Tensor | None,
    mean: torch.Tensor,
    variance: torch.Tensor,
    _momentum: float,
    epsilon: float,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """tosajit fuses this into a convolution. Arm's pass for that confuses the norms after one set of weights."""
    scale = (variance + epsilon).rsqrt() * (1 if weight is None else weight)
    offset = (0 if bias is None else bias) - mean * scale
    channels = [-1] + [1] * (x.dim() - 2)
    return (x * scale.reshape(channels) + offset.reshape(channels)).to(x.dtype), x.new_empty(0), x.new_empty(0)


def safe_softmax(x: torch.Tensor, dim: int, dtype: torch.dtype | None = None) -> torch.Tensor:
    """Attention's softmax, in which a row of -inf gives zeros. PyTorch's own form takes more passes to find those."""
    x = x if dtype is None else x.to(dtype)
    powers = (x - x.amax(dim, keepdim=True).clamp(min=torch.finfo(x.dtype).min)).exp()
    return powers * powers.sum(dim, keepdim=True).clamp(min=1).reciprocal()


class NarrowIndices(ExportPass):
    """TOSA looks rows up by i32. An index that is out of range stays so, and is an error."""

    def call_operator(self, op: Any, args: Any, kwargs: Any, meta: NodeMetadata) -> ProxyValue:
        position = {aten.embedding.default: 1, aten.index_select.default: 2}.get(op)
        if position is not None and args[position].data.dtype == torch.int64:
            indices = super().call_operator(aten.clamp.default, (args[position], -1, 2**31 - 1), {}, meta)
            cast = ops.edge.dim_order_ops._to_dim_order_copy.default
            indices = super().call_operator(cast, (indices,), {"dtype": torch.int32}, meta)
            args = (*args[:position], indices, *args[position + 1 :])
        return super().call_operator(op, args, kwargs, meta)


class InferSizes(ExportPass):
    """Writes -1 for a dynamic size that follows from the tensor itself, so that ExecuTorch need not compute it."""

    def call_operator(self, op: Any, args: Any, kwargs: Any, meta: NodeMetadata) -> ProxyValue:
        if op in (aten.view_copy.default, aten.expand_copy.default):
            x, sizes = args[0], list(meta["val"].shape)
            dynamic = [axis - len(sizes) for axis, size in enumerate(sizes) if not isinstance(size, int)]
            if op == aten.view_copy.default:
                is_implied = len(dynamic) == 1
            else:
                is_implied = all(-axis <= x.data.dim() and not isinstance(x.data.shape[axis], int) for axis in dynamic)
            if is_implied:
                args = (x, [size if isinstance(size, int) else -1 for size in sizes])
        return super().call_operator(op, args, kwargs, meta)


class FoldConstants(ExportedProgramPassBase):
    """Computes positions and masks now. They are mostly i64, which TOSA lacks."""

    def call(self, exported_program: ExportedProgram) -> ExportedProgramPassResult:
        exported_program.graph.eliminate_dead_code()
        constants = set(get_constant_placeholder_dict(exported_program))
        for node in exported_program.graph.nodes:
            if node.op == "call_function" and constants.issuperset(node.all_input_nodes):
                constants.add(node)
        skipped = _DEFAULT_SKIP_TARGETS | {node.target for node in constants if is_large_broadcast(node)}
        return ExportedProgramPassResult(constant_prop_pass(exported_program, skipped), True)


def is_large_broadcast(node: Node) -> bool:
    """Whether to store the node's floats would take far more room than its inputs do."""
    value, *inputs = (each.meta.get("val") for each in (node, *node.all_input_nodes))
    if not inputs or not all(
        isinstance(each, torch.Tensor) and isinstance(each.numel(), int) for each in (value, *inputs)
    ):
        return False
    return bool(value.is_floating_point() and value.numel() > max(1 << 16, 2 * sum(each.numel() for each in inputs)))
