"""Rewrites a program in the Edge dialect, so that the partitioner can take more of it."""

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
from torch.fx import Node

aten = ops.edge.aten
CAST = ops.edge.dim_order_ops._to_dim_order_copy.default


class NarrowIndices(ExportPass):
    """TOSA looks rows up by i32. An index that is out of range stays so, and is an error."""

    def call_operator(self, op: Any, args: Any, kwargs: Any, meta: NodeMetadata) -> ProxyValue:
        position = {aten.embedding.default: 1, aten.index_select.default: 2}.get(op)
        if position is not None and args[position].data.dtype == torch.int64:
            indices = super().call_operator(aten.clamp.default, (args[position], -1, 2**31 - 1), {}, meta)
            indices = super().call_operator(CAST, (indices,), {"dtype": torch.int32}, meta)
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
