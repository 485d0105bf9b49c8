#!/usr/bin/env python3
"""Generates the accessors for TensorFlow Lite files.

    tflite_schema.py SCHEMA.fbs > tflite/src/file/schema.rs

The schema is `tflite/converter/schema/schema.fbs` of https://github.com/google-ai-edge/LiteRT.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SCALARS = {"bool": "bool", "byte": "i8", "ubyte": "u8", "ushort": "u16", "int": "i32", "int32": "i32", "uint": "u32"}
SCALARS |= {"long": "i64", "ulong": "u64", "float": "f32"}
STRIDES = {"bool": 1, "u16": 2, "i64": 8}
FIELD = re.compile(r"(\w+)\s*:\s*(\[?\w+\]?)\s*(?:=\s*([-\w]+))?\s*(\(deprecated\))?")


def snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


class Schema:
    def __init__(self, text: str) -> None:
        text = re.sub(r"//.*", "", text)
        self.tables = dict(re.findall(r"table (\w+)[^{]*\{([^}]*)\}", text))
        self.unions = {
            name: [member.split()[0] for member in body.split(",") if member.strip()]
            for name, body in re.findall(r"union (\w+)\s*\{([^}]*)\}", text)
        }
        self.enums = {
            name: (SCALARS[kind], re.findall(r"([A-Z]\w*)\s*(?:=\s*(\d+))?", body))
            for name, kind, body in re.findall(r"enum (\w+)\s*:\s*(\w+)\s*\{([^}]*)\}", text)
        }

    def rust_type(self, kind: str) -> str:
        if kind in ("string", "[ubyte]"):
            return "&'a [u8]"
        if kind.startswith("["):
            item = self.rust_type(kind[1:-1])
            return f"List<'a, {item}{f', {STRIDES[item]}' if item in STRIDES else ''}>"
        return SCALARS.get(kind) or (self.enums[kind][0] if kind in self.enums else f"{kind}<'a>")

    def fields(self, table: str) -> Iterator[str]:
        slot = 0
        for name, kind, default, deprecated in FIELD.findall(re.sub(r"\(force_align.*?\)", "", self.tables[table])):
            if kind in self.unions:
                yield f"{name}_type {slot}: u8"
                slot += 1
                yield f"{name} {slot}: Table<'a>"
            elif not deprecated:
                default = f"{snake(kind)}::{default}" if default and kind in self.enums else default
                yield f"{'kind' if name == 'type' else name} {slot}: {self.rust_type(kind)}" + (
                    f" = {default}" if default else ""
                )
            slot += 1

    def lines(self) -> Iterator[str]:
        yield "enums! {"
        for name, (kind, members) in self.enums.items():
            yield f"    {snake(name)}: {kind} {{"
            yield from (f"        {member} {value or index}," for index, (member, value) in enumerate(members))
            yield "    }"
        yield "}\n\ntables! {"
        for name in self.tables:
            if fields := list(self.fields(name)):
                yield from (f"    {name} {{", *(f"        {field}," for field in fields), "    }")
        yield "}\n\nunions! {"
        for name, members in self.unions.items():
            yield f"    {name} {{"
            yield from (f"        {member} {tag}," for tag, member in enumerate(members, 1) if any(self.fields(member)))
            yield "    }"
        yield "}"


def main() -> None:
    text = Path(sys.argv[1]).read_text()
    print(text.split("\n\n")[0], end="\n\n")
    print("//! Generated from the schema of TensorFlow Lite by `scripts/tflite_schema.py`.\n")
    print("#![allow(dead_code)]\n\nuse super::accessors::*;\n")
    print("\n".join(Schema(text).lines()))


if __name__ == "__main__":
    main()
