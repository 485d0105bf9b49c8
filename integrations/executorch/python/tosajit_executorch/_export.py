"""From a module to a .pte file."""

import os
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import getitem
from pathlib import Path
from typing import Any

import torch
import tosajit
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.exir import EdgeCompileConfig, EdgeProgramManager, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.delegate import executorch_call_delegate
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch.export import ExportedProgram
from torch.fx import GraphModule
from torch.utils._pytree import tree_map_only

from ._edge import FoldConstants, InferSizes, NarrowIndices
from ._lower import DYNAMIC_SPEC, STATIC_SPEC
from ._partition import Kind, RefusedError, TosajitPartitioner, operator_name
from ._prepare import decompose, functionalize, mutated_buffers
from ._quantize import quantize
from ._shapes import Shape, as_dynamic, check_bounds, shapes_for, solve, tensor_inputs


@dataclass(frozen=True)
class Report:
    """What runs where."""

    partitions: int
    """The number of parts that tosajit runs."""
    left: dict[str, int]
    """How many of each operator are left to ExecuTorch's own kernels."""


def export(
    module: torch.nn.Module,
    example_inputs: tuple[object, ...],
    path: str | os.PathLike[str],
    *,
    int8: bool = False,
    calibration: Iterable[tuple[object, ...]] | None = None,
    dynamic_shapes: Any = None,
    cpus: str | Sequence[str] = (),
    shapes: Sequence[Sequence[Shape]] = (),
) -> Report:
    """Writes a .pte file whose method `forward` runs `module`, in evaluation mode, on tosajit wherever it can.

    Args:
        path: An old file is replaced whole.
        int8: Quantize the convolutions and the linear layers. The inputs and the outputs keep their types.
        calibration: Inputs like the real ones, to find the ranges for int8 convolutions. The default is the example.
        dynamic_shapes: As for `torch.export.export`. Each dynamic size needs a maximum.
        cpus: Compile now for the CPUs with these LLVM names, and store the code, for the runtime-only library.
        shapes: With both of those, the shapes to compile for. Each entry has one for each input tensor.

    Raises:
        What `torch.export.export` does; tosajit.UnsupportedError for an unknown CPU; ValueError.
    """
    if calibration is not None and not int8:
        raise ValueError("calibration is for int8=True")
    if bool(shapes) != bool(cpus and dynamic_shapes):
        raise ValueError("give shapes if, and only if, you give both cpus and dynamic_shapes")
    if cpus:
        tosajit.Compiler(cpus)  # A wrong name should not wait for the export.
    spec = TosaCompileSpec(DYNAMIC_SPEC if dynamic_shapes else STATIC_SPEC)

    with torch.no_grad(), evaluating(module):
        if isinstance(dynamic_shapes, torch.export.ShapesCollection):  # It knows the inputs by their identities.
            dynamic_shapes = dynamic_shapes.dynamic_shapes(module, example_inputs)
        program = functionalize(torch.export.export(module, copies(example_inputs), dynamic_shapes=dynamic_shapes))
        check_bounds(program)
        if int8:
            quantized = quantize(program, map(copies, [example_inputs] if calibration is None else calibration))
            inputs = copies(example_inputs)
            program = functionalize(torch.export.export(quantized, inputs, dynamic_shapes=as_dynamic(program, inputs)))
        edge = delegate(decompose(program), spec)
    report = store_partitions(edge.exported_program(), cpus, shapes)

    # ExecuTorch would leave a mutable buffer uninitialized.
    initialized = InitializedMutableBufferPass(mutated_buffers(edge.exported_program()))
    finished = edge.to_executorch(ExecutorchBackendConfig(passes=[initialized]))
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
        draft = Path(folder, "draft.pte")
        with draft.open("wb") as file:
            finished.write_to_file(file)
        draft.replace(path)
    return report


def copies(inputs: tuple[object, ...]) -> Any:
    """Exporting takes a tensor that is given twice for one input, and a module may change its inputs.

    The copies have one of the two layouts that ExecuTorch's runtime takes.
    """

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        is_last = not tensor.is_contiguous() and tensor.is_contiguous(memory_format=torch.channels_last)
        return tensor.clone(memory_format=torch.channels_last if is_last else torch.contiguous_format)

    return tree_map_only(torch.Tensor, copy, inputs)


@contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Not `eval`, which a module that was exported already refuses."""
    training = [part for part in module.modules() if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


def delegate(program: ExportedProgram, spec: TosaCompileSpec) -> EdgeProgramManager:
    refused: dict[Kind, str] = {}
    while True:
        try:
            edge = to_edge_transform_and_lower(
                program,
                transform_passes=[NarrowIndices(), InferSizes(), FoldConstants()],
                partitioner=[TosajitPartitioner(spec, refused)],
                compile_config=EdgeCompileConfig(_check_ir_validity=False),
            )
        except RefusedError as error:
            if error.reasons.keys() <= refused.keys():
                raise
            refused |= error.reasons
        else:
            for name, reason in sorted({(kind.operator, reason) for kind, reason in refused.items()}):
                warnings.warn(f"{name} is left to ExecuTorch, since delegating it gave {reason}", stacklevel=3)
            return edge


def store_partitions(program: ExportedProgram, cpus: str | Sequence[str], shapes: Sequence[Sequence[Shape]]) -> Report:
    """Names the backend that is to run each partition, and compiles it if there are CPUs."""
    all_sizes = [solve(program, entry) for entry in shapes] or [{}]
    graphs = [part for part in program.graph_module.modules() if isinstance(part, GraphModule)]
    partitions, left = 0, Counter[str]()
    for node in (node for graph in graphs for node in graph.graph.nodes if node.op == "call_function"):
        if node.target is executorch_call_delegate:
            partitions += 1
            lowered = getattr(node.graph.owning_module, node.args[0].target)
            lowered._backend_id = "TosajitCompiledBackend" if cpus else "TOSABackend"
            if cpus:
                inputs = tensor_inputs(lowered.original_module)
                sets = [shapes_for(inputs, sizes) for sizes in all_sizes]
                lowered._processed_bytes = tosajit.Compiler(cpus).add(lowered.processed_bytes, shapes=sets).to_bytes()
        elif node.target is not getitem:
            left[operator_name(node.target)] += 1
    return Report(partitions, dict(left))
