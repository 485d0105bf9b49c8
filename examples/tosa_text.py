"""Writes small TOSA graphs as MLIR text, and runs them on Arm's reference model."""

import json
import os
import subprocess
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Attribute = bool | str | tuple[int, ...]


@dataclass(frozen=True)
class Value:
    name: str
    type: str
    shape: tuple[int, ...]


def tensor_type(shape: Sequence[int], element: str) -> str:
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


def spell(attributes: dict[str, Attribute], generic: bool) -> str:
    def spell_one(name: str, value: Attribute) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, tuple):
            return f"array<i64: {', '.join(map(str, value))}>"
        return f"#tosa.{name}<{value}>" if generic and name == "rounding_mode" else value

    return ", ".join(f"{name} = {spell_one(name, value)}" for name, value in sorted(attributes.items()))


class Graph:
    """A function of one input and one output.

    It is kept in two spellings: that of tosa-converter-for-tflite, which is the one saved, and MLIR's generic one,
    because Arm's tosa-translate does not read the first.
    """

    def __init__(self, name: str, shape: tuple[int, ...], element: str) -> None:
        self.input_name = name
        self.input = Value("%arg0", tensor_type(shape, element), shape)
        self.result = self.input
        self.custom: list[str] = []
        self.generic: list[str] = []

    def add(
        self, operator: str, operands: Sequence[Value], ty: str, shape: tuple[int, ...], **attributes: Attribute
    ) -> Value:
        self.result = Value(f"%{len(self.custom)}", ty, shape)
        names = ", ".join(operand.name for operand in operands)
        signature = f"({', '.join(operand.type for operand in operands)}) -> {ty}"
        properties = f" <{{{spell(attributes, generic=True)}}}>" if attributes else ""
        dictionary = f" {{{spell(attributes, generic=False)}}}" if attributes else ""
        generic = f'"tosa.{operator}"({names}){properties}'
        custom = generic if operator == "const" else f"tosa.{operator} {names}{dictionary}"
        self.custom.append(f"{self.result.name} = {custom} : {signature}")
        self.generic.append(f"{self.result.name} = {generic} : {signature}")
        return self.result

    def op(
        self, operator: str, operands: Sequence[Value], shape: tuple[int, ...], element: str, **attributes: Attribute
    ) -> Value:
        return self.add(operator, operands, tensor_type(shape, element), shape, **attributes)

    def const(self, array: NDArray[Any]) -> Value:
        element = f"i{array.itemsize * 8}"
        literal = f'"0x{array.tobytes().hex().upper()}"' if array.size > 100 else str(array.tolist())
        values = f"dense<{literal}> : {tensor_type(array.shape, element)}"
        return self.op("const", [], array.shape, element, values=values)

    def scalar(self, value: int, element: str) -> Value:
        return self.op("const", [], (1,), element, values=f"dense<{value}> : tensor<1x{element}>")

    def reshape(self, value: Value, shape: tuple[int, ...], element: str) -> Value:
        entries = f"dense<{list(shape)}> : tensor<{len(shape)}xindex>"
        target = self.add("const_shape", [], f"!tosa.shape<{len(shape)}>", (len(shape),), values=entries)
        return self.op("reshape", [value, target], shape, element)

    def rescale(self, value: Value, scales: NDArray[Any], input_zero: Value, output_zero: Value) -> Value:
        """Multiplies each channel by its scale, into int8."""
        fractions, exponents = np.frexp(scales)
        multipliers = self.const(np.floor(fractions * 2.0**31).astype(np.int32))
        shifts = self.const((31 - exponents).astype(np.int8))
        return self.op(
            "rescale",
            [value, multipliers, shifts, input_zero, output_zero],
            value.shape,
            "i8",
            input_unsigned=False,
            output_unsigned=False,
            per_channel=True,
            rounding_mode="DOUBLE_ROUND",
            scale32=True,
        )

    def text(self, output_name: str, generic: bool = False) -> str:
        """The module that returns the last value added."""
        names = f'tf.entry_function = {{inputs = "{self.input_name}", outputs = "{output_name}"}}'
        body = [*(self.generic if generic else self.custom), f"return {self.result.name} : {self.result.type}"]
        head = f"func.func @main(%arg0: {self.input.type}) -> {self.result.type} attributes {{{names}}}"
        return "\n".join(["module {", f"  {head} {{", *(f"    {line}" for line in body), "  }", "}", ""])

    def reference(self, data: NDArray[Any]) -> NDArray[Any]:
        """What Arm's reference model gives for an input."""
        tools = Path(sysconfig.get_path("scripts"))
        test = {
            "tosa_file": "model.tosa",
            "ifm_name": ["TosaInput_0"],
            "ifm_file": ["input.npy"],
            "ofm_name": ["TosaOutput_0"],
            "ofm_file": ["output.npy"],
        }
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.mlir").write_text(self.text("output", generic=True))
            Path(folder, "test.json").write_text(json.dumps(test))
            np.save(Path(folder, "input.npy"), data)
            for command in (
                [str(tools / "tosa-translate"), "--serialize", "model.mlir", "-o", "model.tosa"],
                [str(tools / "tosa_reference_model"), "--test_desc", f"{folder}/test.json"],
            ):
                # Without this variable, the reference model starts a debugger on any error.
                subprocess.run(command, cwd=folder, env={**os.environ, "TOSA_MODEL_NO_BACKTRACE": "1"}, check=True)
            return np.asarray(np.load(Path(folder, "output.npy")))

    def save(self, folder: Path, comment: str, output_name: str, data: NDArray[Any]) -> NDArray[Any]:
        """Writes model.mlir, input.npy and expected.npy, and returns the last."""
        expected = self.reference(data)
        heading = "".join(f"// {line}\n" for line in comment.splitlines())
        (folder / "model.mlir").write_text(heading + self.text(output_name))
        np.save(folder / "input.npy", data)
        np.save(folder / "expected.npy", expected)
        return expected
