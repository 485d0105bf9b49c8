"""Rewrites a program of ATen operators, so that what follows gives PyTorch's results."""

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import TensorArgument
from torch.fx import Node

aten = torch.ops.aten


def functionalize(program: ExportedProgram) -> ExportedProgram:
    """Nothing then works in place."""
    program = program.run_decompositions({})
    graph, signature = program.graph, program.graph_signature
    # Decomposing changes strides that a view may rely on, and a reshape now means the same.
    for view in graph.find_nodes(op="call_function", target=aten.view.default):
        view.target = aten.reshape.default

    # ExecuTorch writes the mutated tensors one after another, so an old value that is wanted later needs a copy.
    # It would take a clone for needless.
    mutated = {*mutated_buffers(program), *signature.user_inputs_to_mutate.values()}
    output = graph.output_node()
    results = list(output.args[0])
    for index, result in enumerate(results):
        if isinstance(result, Node) and origin(result).name in mutated:
            same = aten.logical_or if result.meta["val"].dtype == torch.bool else aten.maximum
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
    while getattr(node.target, "is_view", False) or node.target in (
        aten.clone.default,
        aten.copy.default,
        aten._to_copy.default,
    ):
        node = node.args[1 if node.target == aten.copy.default else 0]
    return node


def decompose(program: ExportedProgram) -> ExportedProgram:
    """Opens attention up as PyTorch does, but for its softmax, and batch norms too."""
    stock = torch.export.default_decompositions()
    opened = (
        aten.scaled_dot_product_attention.default,
        aten._scaled_dot_product_attention_math.default,
        aten._scaled_dot_product_flash_attention_for_cpu.default,
    )
    own = {aten._safe_softmax.default: safe_softmax, aten._native_batch_norm_legit_no_training.default: batch_norm}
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
