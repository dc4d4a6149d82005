"""A run folder: reading it, and filling its tables from a model."""
