"""Sweeps on Dask. Workers run the models and ask the LLMs; the process that holds the folder keeps everything."""

from llmabm.batch.cluster.options import Cluster

__all__ = ["Cluster"]
