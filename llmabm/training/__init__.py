"""Training a LoRA adapter for a local LLM. Nothing here loads torch until ``Training.run``.

An adapter's folder has peft's ``adapter_config.json`` and ``adapter_model.safetensors``. Its ``training.json`` is in
format 1, with ``status``, ``base``, ``settings``, ``device``, each step's ``losses``, and ``perplexity`` on held-out
answers and on general text. ``data/`` is the run folder that wrote the examples.
"""

from llmabm.training.examples import Example, read_examples
from llmabm.training.job import Training
from llmabm.training.recipe import Recipe

__all__ = ["Example", "Recipe", "Training", "read_examples"]
