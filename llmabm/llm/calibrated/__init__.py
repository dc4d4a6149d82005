"""``calibrated:DIR``: an LLM whose scores are adjusted to people's answers. ``llmabm.calibration`` fits it."""
