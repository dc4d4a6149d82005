"""Attitudes under twenty years of news, after Sukiennik et al., arXiv 2508.08837."""

from llmabm.models.news.agents import Reader
from llmabm.models.news.model import News

__all__ = ["News", "Reader"]
