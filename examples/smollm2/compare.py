#!/usr/bin/env python3
"""Checks that the first 32 tokens of an answer are PyTorch's, for a folder that export.py wrote with --format fp32."""

import argparse
import itertools
import sys
from pathlib import Path

import torch
import transformers
from chat import LanguageModel

TOKENS = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--prompt", default="Explain how a rainbow forms.")
    args = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(args.folder)
    turns = [{"role": "user", "content": args.prompt}]
    prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)
    original = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    [whole] = original.generate(torch.tensor([prompt]), max_new_tokens=TOKENS, do_sample=False).tolist()
    expected = whole[len(prompt) :]
    found = list(itertools.islice(LanguageModel(args.folder, threads=0).continuation(prompt), len(expected)))
    if found != expected:
        sys.exit(f"PyTorch gives {expected}, and tosajit {found}")
    print(f"all {len(found)} tokens are PyTorch's")


if __name__ == "__main__":
    main()
