"""Lowers one partition to a TOSA flatbuffer, with Arm's passes and serializer."""

from typing import Any

import torch
import tosa_serializer
from executorch.backends.arm import _passes as arm
from executorch.backends.arm._passes.quant_args import QuantArgs
from executorch.backends.arm.operators.node_visitor import get_node_visitors
from executorch.backends.arm.process_node import process_call_function, process_output, process_placeholder
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import NodeMetadata, ProxyValue
from torch.export import ExportedProgram

# Only the draft has dynamic shapes, and it may still change, so it is not used without need.
STATIC_SPEC = "TOSA-1.0+INT+FP+int16+bf16"
DYNAMIC_SPEC = "TOSA-1.1+INT+FP+int16+bf16+shape"

aten = ops.edge.aten
CAST = ops.edge.dim_order_ops._to_dim_order_copy.default
UNSCALED = QuantArgs(scale=1.0, zp=0, qmin=-128, qmax=127, dtype=torch.int8)


def lower(program: ExportedProgram, spec: TosaCompileSpec) -> bytes:
    """Unlike Arm's own, the graph keeps an input that it does not use, since ExecuTorch passes it all the same."""
    tosa = spec.tosa_spec
    take_sizes_from_tensors(program)
    graph = Passes(spec).transform_to_backend_pipeline(program, program.graph_module).graph
    for product in graph.find_nodes(op="call_function", target=ops.backend.tosa.MATMUL.default):
        # The serializer looks there for the zero points of integers, and those of `IntegerProducts` have none.
        product.meta["input_qparams"] = product.meta.get("input_qparams") or dict.fromkeys((0, 1), UNSCALED)
    version = tosa.version
    serializer = tosa_serializer.TosaSerializer(
        "",
        targetMajor=version.major,
        targetMinor=version.minor,
        targetPatch=version.micro,
        targetDraft=version.minor > 0,
    )
    # Arm has not registered all that 1.0 has for the draft.
    visitors = get_node_visitors(TosaCompileSpec(STATIC_SPEC).tosa_spec, None) | get_node_visitors(tosa, None)
    for node in graph.nodes:
        if node.op == "call_function":
            process_call_function(node, serializer, visitors, tosa)
        elif node.op == "output":
            process_output(node, serializer, tosa)
        elif node.users or node.name in program.graph_signature.user_inputs:
            process_placeholder(node, serializer, program, None, tosa)
    return bytes(serializer.serialize())


def take_sizes_from_tensors(program: ExportedProgram) -> None:
    """ExecuTorch passes dynamic sizes as integers. A TOSA graph cannot take those, and the backend skips them."""
    graph, signature = program.graph, program.graph_signature
    sizes = [node for node in graph.find_nodes(op="placeholder") if isinstance(node.meta["val"], torch.SymInt)]
    # Without its value, an input is not taken for a source of itself.
    values = [node.meta.pop("val") for node in sizes]
    with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
        for node, source in zip(sizes, graph.materialize_symints(values), strict=True):
            node.replace_all_uses_with(source)
            graph.erase_node(node)
    names = {node.name for node in sizes}
    signature.input_specs = [spec for spec in signature.input_specs if spec.arg.name not in names]
    program.graph_module.recompile()


class Passes(arm.ArmPassManager):
    # These only tidy reshapes and transposes, which tosajit does itself. They are slow, and fail on dynamic sizes.
    LEFT_OUT = (
        arm.CanonicalizeViewCopyPermutePass,
        arm.FuseDuplicateUsersPass,
        arm.FuseIdenticalInputTransformsPass,
        arm.FuseViewCopyTransformPass,
        arm.MoveDataMovementOpsToSmallerDtypePass,
        arm.PropagateViewCopyPermuteDownPass,
        arm.PropagateViewCopyPermuteUpPass,
    )

    def add_pass(self, pipeline_pass: object) -> None:
        if isinstance(pipeline_pass, arm.NormalizeDelegateIOLayoutPass):
            super().add_pass(pipeline_pass)
            super().add_pass(NarrowCasts())
            super().add_pass(IntegerProducts())
        elif isinstance(pipeline_pass, arm.DecomposeRoundPass):
            super().add_pass(RoundToEven())
        elif not isinstance(pipeline_pass, self.LEFT_OUT):
            super().add_pass(pipeline_pass)

    def validate_constraints_mandatory(self) -> None:
        """Arm's passes name some of those that are left out as their successors."""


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
