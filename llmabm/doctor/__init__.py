"""``llmabm doctor``: what is installed, and what a back end can do when it is tried."""

from llmabm.doctor.report import installation, trials

__all__ = ["installation", "trials"]
