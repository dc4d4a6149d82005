"""The local engine, on transformers. Only ``backend`` and ``files`` can be imported without torch."""
