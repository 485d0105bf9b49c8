#!/usr/bin/env python3
"""Times .pte files on tosajit and on ExecuTorch's XNNPACK backend, in one process, and prints a Markdown table.

It needs `pip install transformers`, and downloads two of the networks. The files are kept in FOLDER, and reused.
"""

import argparse
import logging
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.exir import to_edge_transform_and_lower
from executorch.extension.pybindings.portable_lib import _unsafe_reset_threadpool
from executorch.runtime import Runtime
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

import tosajit_executorch

Inputs = tuple[torch.Tensor, ...]
# The forms of one network that a user might export. Each backend is timed on its best.
Forms = tuple[list[torch.nn.Module], Inputs]


class FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(*inputs, return_dict=False)[0]


def resnet50() -> Forms:
    return [transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")], (
        torch.randn(1, 3, 224, 224),
    )


def efficientnet_b0() -> Forms:
    """With random weights, and batch norms that have seen one batch."""
    config = transformers.EfficientNetConfig(width_coefficient=1.0, depth_coefficient=1.0, hidden_dim=1280)
    model = transformers.EfficientNetModel(config)
    for part in model.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.reset_parameters()
            part.momentum = 1.0
    model(torch.randn(2, 3, 224, 224))
    return [model], (torch.randn(1, 3, 224, 224),)


def minilm() -> Forms:
    name, text = "sentence-transformers/all-MiniLM-L6-v2", "A fox crosses the river at dawn to look for food. " * 9
    tokens = transformers.AutoTokenizer.from_pretrained(name)(
        text, return_tensors="pt", padding="max_length", max_length=128
    )
    load = transformers.AutoModel.from_pretrained
    forms = [load(name, add_pooling_layer=False, attn_implementation=attention) for attention in ("sdpa", "eager")]
    return forms, (tokens.input_ids, tokens.attention_mask)


NETWORKS: dict[str, Callable[[], Forms]] = {"ResNet-50": resnet50, "EfficientNet-B0": efficientnet_b0, "MiniLM": minilm}


def is_transformer(module: torch.nn.Module) -> bool:
    return any(isinstance(part, torch.nn.Embedding) for part in module.modules())


def for_xnnpack(module: torch.nn.Module, inputs: Inputs, path: Path, scheme: str) -> None:
    program = torch.export.export(module, inputs)
    if scheme != "f32":
        config = get_symmetric_quantization_config(is_per_channel=True, is_dynamic=scheme == "dynamic")
        quantizer = XNNPACKQuantizer().set_global(config)
        if is_transformer(module):
            quantizer = XNNPACKQuantizer().set_operator_type(torch.ops.aten.linear.default, config)
            quantizer.transform_for_annotation = lambda model: model  # It would turn the indices into floats.
        observed = prepare_pt2e(program.module(check_guards=False), quantizer)
        observed(*inputs)
        program = torch.export.export(convert_pt2e(observed), inputs)
    path.write_bytes(to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch().buffer)


def files(stem: Path, forms: Forms, precision: str) -> Iterator[tuple[str, Path]]:
    """Each backend's files. XNNPACK's dynamic quantization is for linear layers."""
    models, inputs = forms
    schemes = ["f32"] if precision == "f32" else ["static", *["dynamic"] * is_transformer(models[0])]
    for index, module in enumerate(FirstOutput(model).eval() for model in models):
        if not (path := Path(f"{stem}-{index}-tosajit-{precision}.pte")).exists():
            tosajit_executorch.export(module, inputs, path, int8=precision == "int8")
        yield "tosajit", path
        for scheme in schemes:
            if not (path := Path(f"{stem}-{index}-xnnpack-{scheme}.pte")).exists():
                for_xnnpack(module, inputs, path, scheme)
            yield "xnnpack", path


def race(methods: list[Any], inputs: Inputs, rounds: int) -> list[float]:
    """Each method's median time in ms. They take turns, so that the machine's noise falls on all alike."""
    times: list[list[float]] = [[] for _ in methods]
    for _ in range(rounds):
        for method, own in zip(methods, times, strict=True):
            method.execute(inputs)  # The others have emptied the caches.
            for _ in range(5):
                start = time.perf_counter()
                method.execute(inputs)
                own.append(1000 * (time.perf_counter() - start))
    return list(map(statistics.median, times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=20)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)  # PyTorch's idle threads would spin beside the runs.
    _unsafe_reset_threadpool(args.threads)

    print("| Network | Type | tosajit, ms | XNNPACK, ms | Ratio | tosajit's cosine | XNNPACK's cosine |")
    print("|---|---|--:|--:|--:|--:|--:|")
    ratios = []
    for name in args.only:
        torch.manual_seed(0)
        forms = models, inputs = NETWORKS[name]()
        expected = FirstOutput(models[0]).eval()(*inputs).flatten()
        for precision in ("f32", "int8"):
            backends, paths = zip(*files(args.folder / name, forms, precision), strict=True)
            methods = [Runtime.get().load_program(path).load_method("forward") for path in paths]
            cosines = [float(torch.cosine_similarity(m.execute(inputs)[0].flatten(), expected, 0)) for m in methods]
            results = list(zip(race(methods, inputs, args.rounds), cosines, backends, strict=True))
            ours, theirs = (min(result for result in results if result[2] == b) for b in ("tosajit", "xnnpack"))
            ratios.append(ours[0] / theirs[0])
            times, accuracies = f"{ours[0]:.1f} | {theirs[0]:.1f}", f"{ours[1]:.4f} | {theirs[1]:.4f}"
            print(f"| {name} | {precision} | {times} | {ratios[-1]:.2f} | {accuracies} |", flush=True)
    print(f"\nThe geometric mean of the ratios is {statistics.geometric_mean(ratios):.2f}.")


if __name__ == "__main__":
    main()
