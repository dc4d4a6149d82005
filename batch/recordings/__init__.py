"""Real runs that ship with llmabm, so that real LLM agents can be shown with no model, key or torch."""

from llmabm.batch.recordings.catalogue import Recording, recording, recordings

__all__ = ["Recording", "recording", "recordings"]
