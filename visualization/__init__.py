"""The Solara app, and the same dashboard for any model. Only ``dashboard`` and the app itself need Solara."""

from llmabm.visualization.api import dashboard, figures

__all__ = ["dashboard", "figures"]
