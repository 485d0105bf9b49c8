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
from executorch.exir.passes.constant_prop_pass import constant_prop_pass
from torch.export import ExportedProgram

aten = ops.edge.aten


def decompose(program: ExportedProgram) -> ExportedProgram:
    """Opens attention up as PyTorch does, but for its softmax."""
    stock, names = torch.export.default_decompositions(), torch.ops.aten
    # That changes strides that a view may rely on. Once nothing works in place, a reshape means the same.
    program = program.run_decompositions({})
    for view in program.graph.find_nodes(op="call_function", target=names.view.default):
        view.target = names.reshape.default
    program.graph_module.recompile()
    attention = (
        names.scaled_dot_product_attention.default,
        names._scaled_dot_product_attention_math.default,
        names._scaled_dot_product_flash_attention_for_cpu.default,
    )
    return program.run_decompositions({op: stock[op] for op in attention} | {names._safe_softmax.default: safe_softmax})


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
        return ExportedProgramPassResult(constant_prop_pass(exported_program), True)
