"""The shapes that a partition's inputs have when the program's have certain ones."""

from collections.abc import Sequence

import sympy
import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

Shape = Sequence[int]
Sizes = dict[sympy.Symbol, sympy.Expr]


def tensor_inputs(program: ExportedProgram) -> list[torch.Tensor]:
    names = program.graph_signature.user_inputs
    values = (node.meta["val"] for node in program.graph.find_nodes(op="placeholder") if node.name in names)
    return [value for value in values if isinstance(value, torch.Tensor)]


def in_memory_order(tensor: torch.Tensor) -> list[int | torch.SymInt]:
    return [tensor.shape[axis] for axis in tensor.dim_order()]


def check_bounds(program: ExportedProgram) -> None:
    """ExecuTorch plans memory for the largest shapes. For a size that has no maximum, it would take the example's."""
    for index, tensor in enumerate(tensor_inputs(program)):
        for axis, size in enumerate(tensor.shape):
            if not isinstance(size, int) and not maximum(size).is_Integer:
                raise ValueError(
                    f"dimension {axis} of input {index} is dynamic, and needs a maximum: Dim(name, max=...)"
                )


def as_dynamic(program: ExportedProgram, inputs: tuple[object, ...]) -> torch.export.ShapesCollection:
    """The `dynamic_shapes` that give these inputs the sizes of the program's, whatever signature takes them."""
    shapes, tensors = torch.export.ShapesCollection(), (x for x in tree_leaves(inputs) if isinstance(x, torch.Tensor))
    for tensor, declared in zip(tensors, tensor_inputs(program), strict=True):
        dynamic = ((axis, size) for axis, size in enumerate(declared.shape) if not isinstance(size, int))
        shapes[tensor] = {axis: torch.export.Dim.DYNAMIC(max=int(maximum(size))) for axis, size in dynamic}
    return shapes


def maximum(size: torch.SymInt) -> sympy.Expr:
    return size.node.shape_env.bound_sympy(size.node.expr).upper


def example_shapes(program: ExportedProgram) -> list[Shape] | None:
    """Those that the example inputs give. None if one depends on the data."""
    shapes = [
        [size if isinstance(size, int) else size.node.hint for size in in_memory_order(tensor)]
        for tensor in tensor_inputs(program)
    ]
    return None if any(None in shape for shape in shapes) else list(shapes)


def solve(program: ExportedProgram, shapes: Sequence[Shape]) -> Sizes:
    """The value of each dynamic size, if the program's inputs have these shapes."""
    declared = [tuple(tensor.shape) for tensor in tensor_inputs(program)]
    unsuitable = ValueError(f"the shapes {list(shapes)} do not suit the inputs, which are {declared}")
    if [len(shape) for shape in shapes] != [len(shape) for shape in declared]:
        raise unsuitable
    pairs = [pair for both in zip(declared, shapes, strict=True) for pair in zip(*both, strict=True)]
    solutions = sympy.solve([expression(size) - wanted for size, wanted in pairs], dict=True)
    sizes: Sizes = solutions[0] if solutions else {}
    in_range = all(
        sizes[symbol] <= bounds.upper for symbol, bounds in program.range_constraints.items() if symbol in sizes
    )
    if not in_range or any(expression(size).subs(sizes) != wanted for size, wanted in pairs):
        raise unsuitable
    return sizes


def shapes_for(tensors: Sequence[torch.Tensor], sizes: Sizes) -> list[Shape]:
    shapes = [[expression(size).subs(sizes) for size in in_memory_order(tensor)] for tensor in tensors]
    if not all(size.is_Integer for shape in shapes for size in shape):
        raise ValueError(f"a partition takes {shapes}, which depends on the data, so it cannot be compiled beforehand")
    return [list(map(int, shape)) for shape in shapes]


def expression(size: int | torch.SymInt) -> sympy.Expr:
    return sympy.Integer(size) if isinstance(size, int) else size.node.expr
