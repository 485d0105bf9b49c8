#!/usr/bin/env bash
# Fills .fuzz/corpus with the test graphs in every format: seed.sh TOSAJIT [MODEL...]. Bytecode needs mlir-opt-22.
set -euo pipefail
tosajit=$(realpath "$1")
root=$(dirname "$(realpath "$0")")/..
corpus=$root/.fuzz/corpus
mkdir -p "$corpus"/{text,bytecode,flatbuffer,tflite,executorch}
cp "$root"/frontend/tests/fixtures/*.mlirbc "$corpus/bytecode"
cp "$root"/tests/executorch/*.pte "$corpus/executorch"

count=0
for model in "$root"/tests/cases/*.mlir "$root"/frontend/tests/fixtures/*.{mlir,tosa} "$root"/examples/*/*.{mlir,tflite} "${@:2}"; do
    count=$((count + 1))
    # Invalid graphs are seeds too, but only in the format that they have.
    case $model in
        *.mlir) cp "$model" "$corpus/text/$count" ;;
        *.tosa) cp "$model" "$corpus/flatbuffer/$count" ;;
        *.pte) cp "$model" "$corpus/executorch/$count" ;;
        *.tflite) cp "$model" "$corpus/tflite/$count" ;;
    esac
    "$tosajit" opt "$model" -o "$corpus/flatbuffer/$count.tosa" 2>/dev/null || true
    "$tosajit" opt "$model" -o "$corpus/text/$count.mlir" 2>/dev/null || continue
    mlir-opt-22 --emit-bytecode "$corpus/text/$count.mlir" -o "$corpus/bytecode/$count" 2>/dev/null || true
done
