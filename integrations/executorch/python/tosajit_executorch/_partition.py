"""Chooses what tosajit runs: all that Arm's partitioner takes, less what does not lower or what tosajit refuses."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import getitem
from typing import Any, final

import torch
import tosajit
from executorch.backends.arm.constants import DQ_OPS, Q_OPS
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.exir.backend.backend_api import to_backend
from executorch.exir.backend.backend_details import BackendDetails, PreprocessResult
from executorch.exir.backend.compile_spec_schema import CompileSpec
from executorch.exir.backend.partitioner import DelegationSpec, Partitioner, PartitionResult
from executorch.exir.backend.utils import tag_constant_data
from torch.export import ExportedProgram
from torch.fx import Node, map_arg
from torch.fx.passes.operator_support import OperatorSupportBase

from ._lower import lower
from ._shapes import example_shapes


@dataclass(frozen=True)
class Kind:
    """What decides whether a node lowers: its operator, and its arguments with each tensor's type and shape."""

    operator: str
    arguments: str

    @staticmethod
    def of(node: Node) -> "Kind":
        def described(source: Node) -> object:
            value = source.meta.get("val")
            return (value.dtype, value.shape) if isinstance(value, torch.Tensor) else type(value)

        return Kind(operator_name(node.target), str(map_arg((node.args, node.kwargs), described)))


def operator_name(target: Any) -> str:
    """The same for an ATen operator and for its form in the Edge dialect."""
    return str(target._schema.name) if hasattr(target, "_schema") else str(getattr(target, "__name__", target))


class RefusedError(Exception):
    """A partition cannot run on tosajit."""

    def __init__(self, reasons: dict[Kind, str]) -> None:
        super().__init__()
        self.reasons = reasons


class TosajitPartitioner(TOSAPartitioner):
    def __init__(self, spec: TosaCompileSpec, refused: Mapping[Kind, str]) -> None:
        super().__init__(spec, [Allowed(refused)])
        self.delegation_spec = DelegationSpec(TosajitLowering.__name__, spec._to_list())
        self.refused = refused
        self.register_custom_partition_op(torch.ops.aten._int_mm.default)

    def ops_to_not_decompose(self, ep: ExportedProgram) -> tuple[list[Any], Callable[[Node], bool] | None]:
        """An operator that is kept whole must be delegated, since ExecuTorch has no kernel for it."""
        whole, applies = super().ops_to_not_decompose(ep)
        names = {kind.operator for kind in self.refused}
        return [op for op in whole if operator_name(op) not in names], applies


class Allowed(OperatorSupportBase):
    def __init__(self, refused: Mapping[Kind, str]) -> None:
        self.refused = refused

    def is_node_supported(self, submodules: object, node: Node) -> bool:
        # A partition's outputs are all tensors.
        if isinstance(node.meta.get("val"), torch.SymInt) or differs_from_pytorch(node):
            return False
        # What quantizes a node goes where that node does.
        served = node.users if node.target in DQ_OPS else node.all_input_nodes[:1] if node.target in Q_OPS else ()
        return self.refused.keys().isdisjoint(map(Kind.of, (node, *served)))


def differs_from_pytorch(node: Node) -> bool:
    """Arm's form of these has too few digits, samples other points, or does not count a negative index from the end."""
    name = operator_name(node.target).removeprefix("aten::")
    if name in ("floor_divide", "remainder") or (name == "div" and node.kwargs.get("rounding_mode")):
        # TOSA divides floats by a reciprocal, whose last bit can change the whole part.
        return bool(node.meta["val"].is_floating_point())
    if name.startswith("upsample_") and isinstance(factors := node.args[-1], Sequence):
        # It goes by the ratio of the sizes, which is the factor only if the output's size has not been rounded.
        sizes = node.args[0].meta["val"].shape[2:]
        return any(
            (size * factor if isinstance(size, int) else factor) % 1
            for size, factor in zip(sizes, factors, strict=False)
        )
    return name in ("acos", "asin", "asinh", "atan", "index")


@final
class TosajitLowering(BackendDetails):
    @staticmethod
    def preprocess(edge_program: ExportedProgram, compile_specs: list[CompileSpec]) -> PreprocessResult:
        try:
            return TosajitTrial.preprocess(sharing_weights(edge_program), compile_specs)
        except Exception as error:  # Arm's passes raise all kinds.
            raise RefusedError(blame(edge_program, compile_specs, error)) from error


@final
class TosajitTrial(BackendDetails):
    @staticmethod
    def preprocess(edge_program: ExportedProgram, compile_specs: list[CompileSpec]) -> PreprocessResult:
        shapes = example_shapes(edge_program)
        flatbuffer = lower(edge_program, TosaCompileSpec._from_list(compile_specs))
        if shapes is None:
            tosajit.load(flatbuffer)
        else:
            tosajit.Compiler().add(flatbuffer, shapes=[shapes])
        return PreprocessResult(processed_bytes=flatbuffer)


def sharing_weights(program: ExportedProgram) -> ExportedProgram:
    weights = (*program.state_dict.values(), *program.constants.values())
    return copy.deepcopy(program, {id(tensor): tensor for tensor in weights})


def blame(program: ExportedProgram, specs: list[CompileSpec], error: Exception) -> dict[Kind, str]:
    """The kinds of node that fail alone. If none does, all share the blame."""
    nodes = [node for node in program.graph.nodes if node.op == "call_function" and node.target is not getitem]
    kinds = {Kind.of(node): node.name for node in nodes if node.target not in (*Q_OPS, *DQ_OPS)}
    reasons = {}
    for kind, name in kinds.items():
        try:
            to_backend(sharing_weights(program), OneNode(name, specs))
        except Exception as own:
            reasons[kind] = cause_of(own)
    return reasons or dict.fromkeys(map(Kind.of, nodes), cause_of(error))


def cause_of(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return f"{type(error).__name__}: {error}".splitlines()[0]


class OneNode(Partitioner):
    """Delegates one node, with what quantizes it."""

    def __init__(self, name: str, specs: list[CompileSpec]) -> None:
        super().__init__()
        self.name, self.delegation_spec = name, DelegationSpec(TosajitTrial.__name__, specs)

    def partition(self, exported_program: ExportedProgram) -> PartitionResult:
        [node] = (node for node in exported_program.graph.nodes if node.name == self.name)
        before = [source for source in node.all_input_nodes if source.target in DQ_OPS and len(source.users) == 1]
        after = [user for user in node.users if user.target in (getitem, *Q_OPS)]
        for member in (*before, node, *after):
            member.meta["delegation_tag"] = self.name
        tag_constant_data(exported_program)
        return PartitionResult(exported_program, {self.name: self.delegation_spec})
