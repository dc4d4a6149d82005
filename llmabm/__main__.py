"""``python -m llmabm`` is the ``llmabm`` command."""

from llmabm.cli import main

if __name__ == "__main__":
    main()
