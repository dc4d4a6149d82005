"""The Solara app, the same dashboard for any model, and its parts for Mesa's page. ``figures`` needs no Solara."""

from llmabm.visualization.api import components, dashboard, figures

__all__ = ["components", "dashboard", "figures"]
