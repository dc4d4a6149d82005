"""``python -m llmabm`` is the ``llmabm`` command."""

from llmabm.visualization.cli import main

if __name__ == "__main__":
    main()
