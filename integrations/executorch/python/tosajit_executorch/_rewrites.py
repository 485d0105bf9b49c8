"""Passes that join Arm's, or stand in for those of them that do not give PyTorch's results."""

from typing import Any

import torch
from executorch.backends.arm import _passes as arm
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import NodeMetadata, ProxyValue
from torch.fx import Node

from ._edge import CAST, is_large_broadcast

aten = ops.edge.aten


class Rewrite(arm.ArmOpTargetedPass):
    """Replaces each of the `target_ops` by what `rewrite` makes of it, unless that is None."""

    _passes_required_after: frozenset[type] = frozenset()

    def rewrite(self, *args: Any) -> ProxyValue | None:
        raise NotImplementedError

    def call_operator(self, op: Any, args: Any, kwargs: Any, meta: NodeMetadata, updated: bool = False) -> ProxyValue:
        self.meta = meta
        replacement = self.rewrite(*args) if op in self.target_ops and not self._is_quantized_meta(meta) else None
        return super().call_operator(op, args, kwargs, meta, updated) if replacement is None else replacement

    def emit(self, op: Any, *args: Any, **kwargs: Any) -> ProxyValue:
        return super().call_operator(op, args, kwargs, self.meta, True)


class NarrowCasts(Rewrite):
    """PyTorch truncates a float to make an integer, and TOSA rounds it. Arm's passes mend that only for f32 to i32."""

    target_ops = (CAST,)

    def rewrite(self, *args: Any) -> ProxyValue | None:
        x, dtype = args[0], self.meta["val"].dtype
        is_mended = (x.data.dtype, dtype) == (torch.float32, torch.int32)
        if not x.data.dtype.is_floating_point or dtype not in (torch.int8, torch.int16, torch.int32) or is_mended:
            return None
        if x.node.target == aten.round.default:
            unrounded = x.node.args[0]
            return self.emit(CAST, ProxyValue(unrounded.meta["val"], self.tracer.proxy(unrounded)), dtype=dtype)
        is_negative = self.emit(aten.lt.Scalar, x, 0.0)
        up, down = self.emit(aten.ceil.default, x), self.emit(aten.floor.default, x)
        return self.emit(CAST, self.emit(aten.where.self, is_negative, up, down), dtype=dtype)


class RoundToEven(Rewrite):
    """Arm's pass takes a tie away from zero, where PyTorch takes it to the even neighbour."""

    target_ops = (aten.round.default,)

    def rewrite(self, *args: Any) -> ProxyValue:
        emit, [x] = self.emit, args
        below = emit(aten.floor.default, x)
        rest, half = emit(aten.sub.Tensor, x, below), emit(aten.mul.Scalar, below, 0.5)
        is_odd = emit(aten.gt.Tensor, half, emit(aten.floor.default, half))
        is_odd_tie = emit(aten.logical_and.default, is_odd, emit(aten.eq.Scalar, rest, 0.5))
        goes_up = emit(aten.logical_or.default, emit(aten.gt.Scalar, rest, 0.5), is_odd_tie)
        return emit(aten.where.self, goes_up, emit(aten.ceil.default, x), below)


class IntegerProducts(Rewrite):
    """`torch._int_mm`, which Arm's passes lack."""

    target_ops = (aten._int_mm.default,)

    def rewrite(self, *args: Any) -> ProxyValue:
        batches = [self.emit(aten.unsqueeze_copy.default, matrix, 0) for matrix in args]
        return self.emit(aten.squeeze_copy.dims, self.emit(ops.backend.tosa.MATMUL.default, *batches), [0])


class LogSoftmax(Rewrite):
    """Arm's pass takes the logarithm of the softmax, which underflows to 0."""

    target_ops = (aten._log_softmax.default,)

    def rewrite(self, *args: Any) -> ProxyValue:
        emit, x, axes = self.emit, args[0], [args[1]]
        x = emit(aten.sub.Tensor, x, emit(aten.amax.default, x, axes, True))
        total = emit(aten.sum.dim_IntList, emit(aten.exp.default, x), axes, True)
        return emit(aten.sub.Tensor, x, emit(aten.log.default, total))


class Expm1(Rewrite):
    """tanh(x / 2) * (exp(x) + 1), in which nothing cancels. Arm's series has four digits."""

    target_ops = (aten.expm1.default,)

    def rewrite(self, *args: Any) -> ProxyValue:
        emit, [x] = self.emit, args
        tangent = emit(aten.tanh.default, emit(aten.mul.Scalar, x, 0.5))
        return emit(aten.mul.Tensor, tangent, emit(aten.add.Scalar, emit(aten.exp.default, x), 1.0))


class Log1p(Rewrite):
    """log(1 + x), and near 0 what that sum has rounded away. Arm's pass uses a series for all negative numbers."""

    target_ops = (aten.log1p.default,)

    def rewrite(self, *args: Any) -> ProxyValue:
        emit, [x] = self.emit, args
        rounded = emit(aten.add.Scalar, x, 1.0)
        logarithm = emit(aten.log.default, rounded)
        lost = emit(aten.sub.Tensor, x, emit(aten.sub.Scalar, rounded, 1.0))
        mended = emit(aten.add.Tensor, logarithm, emit(aten.div.Tensor, lost, rounded))
        return emit(aten.where.self, emit(aten.lt.Scalar, emit(aten.abs.default, x), 0.5), mended, logarithm)


class FuseConstants(arm.FuseConstantArgsPass):
    def _fuse_nodes(self, node: Node) -> bool:
        return not is_large_broadcast(node) and super()._fuse_nodes(node)
