"""Training a LoRA adapter for a local model. Nothing here loads torch until ``Training.run``."""

from llmabm.training.examples import Example, read_examples
from llmabm.training.job import Training
from llmabm.training.recipe import Recipe

__all__ = ["Example", "Recipe", "Training", "read_examples"]
