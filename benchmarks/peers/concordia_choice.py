"""Concordia's ``sample_choice``, in its own environment. It reads a JSON list of prompts a line, and answers each."""

import json
import sys

import torch
from concordia.contrib.language_models.huggingface.huggingface_model import HuggingFaceLanguageModel

if __name__ == "__main__":
    name, dtype = sys.argv[1:]
    model = HuggingFaceLanguageModel(name, None, trust_remote_code=False, dtype=getattr(torch, dtype))
    for line in sys.stdin:
        scores = [model.sample_choice(text, [" O", " I"])[2] for text in json.loads(line)]
        print(json.dumps([each[" O"] - each[" I"] for each in scores]), flush=True)
