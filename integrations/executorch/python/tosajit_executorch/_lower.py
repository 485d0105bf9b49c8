"""Lowers one partition to a TOSA flatbuffer, with Arm's passes and serializer."""

import torch
import tosa_serializer
from executorch.backends.arm import _passes as arm
from executorch.backends.arm._passes.quant_args import QuantArgs
from executorch.backends.arm.operators.node_visitor import get_node_visitors
from executorch.backends.arm.process_node import process_call_function, process_output, process_placeholder
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.exir.dialects._ops import ops
from torch.export import ExportedProgram

from ._rewrites import Expm1, FuseConstants, IntegerProducts, Log1p, LogSoftmax, NarrowCasts, RoundToEven

# Only the draft has dynamic shapes, and it may still change, so it is not used without need.
STATIC_SPEC = "TOSA-1.0+INT+FP+int16+bf16"
DYNAMIC_SPEC = "TOSA-1.1+INT+FP+int16+bf16+shape"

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
        match pipeline_pass:
            case arm.NormalizeDelegateIOLayoutPass():  # The first.
                passes = [pipeline_pass, NarrowCasts(), IntegerProducts(), LogSoftmax()]
            case arm.DecomposeRoundPass():
                passes = [RoundToEven()]
            case arm.DecomposeExpm1Pass():
                passes = [Expm1()]
            case arm.DecomposeLog1pPass():
                passes = [Log1p()]
            case arm.FoldScalarMulIntoConvPass():  # It gives all the users of one set of weights the first's factor.
                passes = []
            case arm.FuseConstantArgsPass():
                passes = [FuseConstants(pipeline_pass.exported_program)]
            case _:
                passes = [] if isinstance(pipeline_pass, self.LEFT_OUT) else [pipeline_pass]
        for each in passes:
            super().add_pass(each)

    def validate_constraints_mandatory(self) -> None:
        """Arm's passes name some of those that are left out as their successors."""
