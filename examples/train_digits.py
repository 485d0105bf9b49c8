#!/usr/bin/env python3
"""Trains a small convolutional network on 8x8 handwritten digits, quantizes it to int8, and writes digits/.

    conv 3x3 -> ReLU -> depthwise 3x3 -> ReLU -> max pool 2x2 -> dense -> argmax

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, UCI Machine
Learning Repository). Pixels run from 0 to 16.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from tflite_file import Chain
from tosa_text import Graph, Value

CHANNELS = 16
FEATURES = 4 * 4 * CHANNELS
HELD_OUT = 360
EPOCHS, BATCH, RATE = 40, 32, 0.01
PIXEL_SCALE = 1 / 16

Arrays = dict[str, NDArray[Any]]


def windows(images: NDArray[Any]) -> NDArray[Any]:
    """The zero-padded 3x3 window of each pixel: NHWC becomes NHWCYX."""
    padded = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)])
    return sliding_window_view(sliding_window_view(padded, 3, axis=1), 3, axis=2)


def forward(weights: Arrays, pixels: NDArray[Any]) -> Arrays:
    """Every layer's result. Each weight array has its output channel first."""
    image = pixels * PIXEL_SCALE
    conv = np.maximum(np.einsum("nhwiyx,oyxi->nhwo", windows(image), weights["conv"]) + weights["conv_bias"], 0)
    depthwise = np.einsum("nhwcyx,cyx->nhwc", windows(conv), weights["depthwise"]) + weights["depthwise_bias"]
    depthwise = np.maximum(depthwise, 0)
    pool = depthwise.reshape(-1, 4, 2, 4, 2, CHANNELS).max(axis=(2, 4))
    dense = pool.reshape(-1, FEATURES) @ weights["dense"].T + weights["dense_bias"]
    return {"image": image, "conv": conv, "depthwise": depthwise, "pool": pool, "dense": dense}


def gradients(weights: Arrays, pixels: NDArray[Any], labels: NDArray[Any]) -> Arrays:
    """Of the mean softmax cross-entropy."""

    def unpool(array: NDArray[Any]) -> NDArray[Any]:
        return array.reshape(-1, 4, 4, CHANNELS).repeat(2, axis=1).repeat(2, axis=2)

    layers = forward(weights, pixels)
    odds = np.exp(layers["dense"] - layers["dense"].max(axis=1, keepdims=True))
    dense = (odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(labels)
    pooled = (layers["depthwise"] == unpool(layers["pool"])) & (layers["depthwise"] > 0)
    depthwise = unpool(dense @ weights["dense"]) * pooled
    conv = np.einsum("nhwcyx,cyx->nhwc", windows(depthwise), weights["depthwise"][:, ::-1, ::-1]) * (layers["conv"] > 0)
    return {
        "conv": np.einsum("nhwiyx,nhwo->oyxi", windows(layers["image"]), conv),
        "conv_bias": conv.sum(axis=(0, 1, 2)),
        "depthwise": np.einsum("nhwcyx,nhwc->cyx", windows(layers["conv"]), depthwise),
        "depthwise_bias": depthwise.sum(axis=(0, 1, 2)),
        "dense": dense.T @ layers["pool"].reshape(-1, FEATURES),
        "dense_bias": dense.sum(axis=0),
    }


def train(pixels: NDArray[Any], labels: NDArray[Any], random: np.random.Generator) -> Arrays:
    """Adam, with a rate that falls linearly to zero."""
    weights: Arrays = {}
    for name, shape in {"conv": (CHANNELS, 3, 3, 1), "depthwise": (CHANNELS, 3, 3), "dense": (10, FEATURES)}.items():
        weights[name] = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        weights[f"{name}_bias"] = np.zeros(shape[0])
    mean = {name: np.zeros_like(array) for name, array in weights.items()}
    square = {name: np.zeros_like(array) for name, array in weights.items()}
    epochs = [np.array_split(random.permutation(len(labels)), len(labels) // BATCH) for _ in range(EPOCHS)]
    batches = [batch for epoch in epochs for batch in epoch]
    for step, batch in enumerate(batches, start=1):
        rate = RATE * (1 - step / len(batches)) * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        for name, gradient in gradients(weights, pixels[batch], labels[batch]).items():
            mean[name] += 0.1 * (gradient - mean[name])
            square[name] += 0.001 * (gradient**2 - square[name])
            weights[name] -= rate * mean[name] / (np.sqrt(square[name]) + 1e-8)
    return weights


def quantize_layer(weights: Arrays, name: str, scale: float) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The filters, the bias and each channel's scale, for an input of `scale`."""
    real = weights[name].reshape(10, 1, 1, FEATURES) if name == "dense" else weights[name]
    weight_scales = np.abs(real).reshape(len(real), -1).max(axis=1) / 127
    bias = np.round(weights[f"{name}_bias"] / (scale * weight_scales)).astype(np.int32)
    return np.round(real.T / weight_scales).T.astype(np.int8), bias, weight_scales


def scale_of(calibration: Arrays, name: str) -> float:
    """A ReLU's result has the zero point -128."""
    return float(np.abs(calibration[name]).max()) / (127 if name == "dense" else 255)


def quantize(weights: Arrays, calibration: Arrays, batch: int) -> Graph:
    """The network with symmetric per-channel weights, and activations that span what they did in calibration."""
    graph = Graph("images", (batch, 8, 8, 1), "i8")
    zero, zero32, lowest = graph.scalar(0, "i8"), graph.scalar(0, "i32"), graph.scalar(-128, "i8")

    def layer(name: str, value: Value, scale: float, zero_point: Value) -> tuple[Value, float]:
        """One convolution and its rescale, and the scale of the result."""
        filters, bias, weight_scales = quantize_layer(weights, name, scale)
        operator = "conv2d"
        if name == "depthwise":
            operator, filters = "depthwise_conv2d", filters.transpose(1, 2, 0)[..., np.newaxis]
        sums = graph.op(
            operator,
            [value, graph.const(filters), graph.const(bias), zero_point, zero],
            (*value.shape[:3], len(bias)),
            "i32",
            acc_type="i32",
            dilation=(1, 1),
            pad=(filters.shape[1] // 2,) * 4,
            stride=(1, 1),
        )
        relu = name != "dense"
        result_scale = scale_of(calibration, name)
        result = graph.rescale(sums, scale * weight_scales / result_scale, zero32, lowest if relu else zero)
        if relu:
            result = graph.op("clamp", [result], result.shape, "i8", min_val="-128 : i8", max_val="127 : i8")
        return result, result_scale

    value, scale = layer("conv", graph.input, PIXEL_SCALE, zero)
    value, scale = layer("depthwise", value, scale, lowest)
    value = graph.op("max_pool2d", [value], (batch, 4, 4, CHANNELS), "i8", kernel=(2, 2), pad=(0,) * 4, stride=(2, 2))
    value, _ = layer("dense", graph.reshape(value, (batch, 1, 1, FEATURES), "i8"), scale, lowest)
    graph.op("argmax", [graph.reshape(value, (batch, 10), "i8")], (batch,), "i32", axis="1 : i32")
    return graph


def as_tflite(weights: Arrays, calibration: Arrays, batch: int) -> bytes:
    """The same network. The signature `scores` stops before the argmax."""
    chain = Chain("images", (batch, 8, 8, 1), PIXEL_SCALE)
    conv, depthwise, dense = (scale_of(calibration, name) for name in ("conv", "depthwise", "dense"))

    def constants(name: str, scale: float) -> list[int]:
        filters, bias, scales = quantize_layer(weights, name, scale)
        filters = {"conv": filters, "depthwise": np.moveaxis(filters, 0, -1)[None], "dense": filters.squeeze()}[name]
        return [chain.constant(filters, scales, 3 if name == "depthwise" else 0), chain.constant(bias, scale * scales)]

    def picture(side: int, scale: float) -> int:
        return chain.tensor((batch, side, side, CHANNELS), np.int8, scale, -128)

    relu = {"strideW": 1, "strideH": 1, "fusedActivationFunction": 1}
    chain.op("CONV_2D", constants("conv", PIXEL_SCALE), picture(8, conv), "Conv2D", **relu)
    chain.op("DEPTHWISE_CONV_2D", constants("depthwise", conv), picture(8, depthwise), "DepthwiseConv2D", **relu)
    chain.op("MAX_POOL_2D", [], picture(4, depthwise), "Pool2D", strideW=2, strideH=2, filterWidth=2, filterHeight=2)
    scores = chain.tensor((batch, 10), np.int8, dense)
    chain.op("FULLY_CONNECTED", constants("dense", depthwise), scores, "FullyConnected")
    chain.sign("scores")
    axis = chain.constant(np.array(1, np.int32))
    chain.op("ARG_MAX", [axis], chain.tensor((batch,), np.int32), "ArgMax", outputType=2)
    chain.sign("digits")
    return chain.serialized()


def main() -> None:
    random = np.random.default_rng(0)
    digits = load_digits()
    pixels, labels = digits.images[..., np.newaxis].astype(np.int8), digits.target
    held_out, training = np.split(random.permutation(len(labels)), [HELD_OUT])
    weights = train(pixels[training], labels[training], random)
    calibration = forward(weights, pixels[training])

    floats = forward(weights, pixels[held_out])["dense"].argmax(axis=1)
    integers = quantize(weights, calibration, HELD_OUT).reference(pixels[held_out])
    float_score, int8_score = ((guesses == labels[held_out]).sum() for guesses in (floats, integers))
    print(f"right, of {HELD_OUT} held-out digits: {float_score} in float, {int8_score} in int8")

    shown = [held_out[labels[held_out] == digit][0] for digit in range(10)]
    comment = (
        "Reads ten handwritten digits of 8x8 pixels, each from 0 to 16. Written by ../train_digits.py.\n"
        f"On Arm's reference model it gets {int8_score} of {HELD_OUT} held-out digits right."
    )
    graph, folder = quantize(weights, calibration, len(shown)), Path(__file__).parent / "digits"
    (folder / "model.tflite").write_bytes(as_tflite(weights, calibration, len(shown)))
    print(
        "the first held-out 0 to 9 read as",
        graph.save(folder, comment, "digits", pixels[shown]),
    )


if __name__ == "__main__":
    main()
