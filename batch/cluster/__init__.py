"""Sweeps on Dask. Workers run the models and ask the LLMs; the process that holds the folder keeps everything."""

from llmabm.batch.cluster.choice import Cluster

__all__ = ["Cluster"]
