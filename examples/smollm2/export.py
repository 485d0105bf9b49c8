#!/usr/bin/env python3
"""Exports SmolLM2, or another Llama from Hugging Face, as the two TOSA graphs that chat.py runs.

Both take tokens, their positions, and the keys and values so far, and give the keys and values with those tokens added.
prefill.mlirbc takes a chunk of a prompt. decode.mlirbc takes one token, and also gives the logits of the next.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn
from torch_mlir import fx

GROUP = 32
CHUNK = 16


def quantize(groups: Tensor, greatest: int) -> tuple[Tensor, Tensor]:
    """Integers up to `greatest`, and a scale for each group along the last axis."""
    scales = groups.abs().amax(-1, keepdim=True).clamp(min=1e-12) / greatest
    return (groups / scales).round().to(torch.int8), scales


class Quantized(nn.Module):
    """A linear layer whose weights are `[output][group][position]`."""

    def __init__(self, linear: nn.Linear, greatest: int, group: int) -> None:
        super().__init__()
        integers, scales = quantize(linear.weight.view(linear.out_features, -1, group), greatest)
        self.register_buffer("integers", integers)
        self.register_buffer("scales", scales)


class FloatProduct(Quantized):
    def forward(self, x: Tensor) -> Tensor:
        return x @ (self.integers.float() * self.scales).flatten(1).T


class IntegerProduct(Quantized):
    """The input is quantized in each run, in the same groups as the weights."""

    def forward(self, x: Tensor) -> Tensor:
        integers, scales = quantize(x.view(-1, *self.integers.shape[1:]).transpose(0, 1), 127)
        sums = integers.int() @ self.integers.permute(1, 2, 0).int()
        return (sums.float() * scales * self.scales.permute(1, 2, 0)).sum(0)


FORMATS: dict[str, Callable[[nn.Linear], nn.Module]] = {
    "fp32": lambda linear: linear,
    "w4": lambda linear: FloatProduct(linear, 7, GROUP),
    "a8w8": lambda linear: IntegerProduct(linear, 127, linear.in_features),
    "a8w4": lambda linear: IntegerProduct(linear, 7, GROUP),
}


class Prefill(nn.Module):
    """The layers, with a cache of `[layer][position][head][channel]` whose size is fixed."""

    def __init__(self, model: nn.Module, capacity: int) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("slots", torch.arange(capacity, dtype=torch.int32))
        cos, sin = model.model.rotary_emb(torch.zeros(1), self.slots[None])
        self.register_buffer("cos", cos[0])
        self.register_buffer("sin", sin[0])

    def layers(self, tokens: Tensor, positions: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (count,), (_, capacity, heads, width) = tokens.shape, keys.shape
        cos, sin = (nn.functional.embedding(positions, table)[:, None] for table in (self.cos, self.sin))
        mask = (self.slots[None] > positions[:, None]).float() * -1e9

        def rotated(x: Tensor) -> Tensor:
            return x * cos + torch.cat([-x[..., width // 2 :], x[..., : width // 2]], -1) * sin

        x, new_keys, new_values = self.model.model.embed_tokens(tokens), [], []
        for index, layer in enumerate(self.model.model.layers):
            attention, normal = layer.self_attn, layer.input_layernorm(x)
            projections = attention.q_proj, attention.k_proj, attention.v_proj
            query, key, value = (project(normal).view(count, -1, width) for project in projections)
            new_keys.append(keys[index].index_put((positions,), rotated(key)))
            new_values.append(values[index].index_put((positions,), value))
            # The queries of all heads that share their keys are the rows of one product.
            queries = rotated(query).transpose(0, 1).reshape(heads, -1, width)
            scores = (queries @ new_keys[-1].permute(1, 2, 0) * width**-0.5).view(-1, count, capacity) + mask
            mixed = scores.softmax(-1).view(heads, -1, capacity) @ new_values[-1].transpose(0, 1)
            x = x + attention.o_proj(mixed.view(-1, count, width).transpose(0, 1).reshape(count, -1))
            x = x + layer.mlp(layer.post_attention_layernorm(x))
        return torch.stack(new_keys), torch.stack(new_values), x

    def forward(self, tokens: Tensor, positions: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, ...]:
        return self.layers(tokens, positions, keys, values)[:2]


class Decode(Prefill):
    def forward(self, tokens: Tensor, positions: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, ...]:
        keys, values, x = self.layers(tokens, positions, keys, values)
        return keys, values, self.model.lm_head(self.model.model.norm(x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
    parser.add_argument("--format", choices=FORMATS, default="a8w8")
    parser.add_argument("--capacity", type=int, default=512, help="the most tokens of a prompt and its answer")
    args = parser.parse_args()

    model = transformers.LlamaForCausalLM.from_pretrained(args.model, dtype=torch.float32).requires_grad_(False)
    config, capacity = model.config, -(-args.capacity // CHUNK) * CHUNK
    if config.attention_bias or config.mlp_bias:
        parser.error("the model's linear layers have biases, which this example leaves out")
    for parent in list(model.modules()):
        # torch-mlir looks for every buffer in the state dict.
        parent._non_persistent_buffers_set.clear()
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear):
                setattr(parent, name, FORMATS[args.format](child))

    transformers.AutoTokenizer.from_pretrained(args.model).save_pretrained(args.folder)
    cache = config.num_hidden_layers, capacity, config.num_key_value_heads, config.head_dim
    for name, kind, count in ("prefill", Prefill, CHUNK), ("decode", Decode, 1):
        tokens, positions = (torch.arange(count, dtype=torch.int32) for _ in range(2))
        inputs = tokens, positions, torch.zeros(cache), torch.zeros(cache)
        graph = fx.export_and_import(kind(model, capacity).eval(), *inputs, output_type="tosa")
        with (args.folder / f"{name}.mlirbc").open("wb") as file:
            graph.operation.write_bytecode(file)


if __name__ == "__main__":
    main()
