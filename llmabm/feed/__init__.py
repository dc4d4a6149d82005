"""A social feed for any agents: post, like, repost and follow, and what each one is shown."""

from llmabm.feed.feed import Feed, Post

__all__ = ["Feed", "Post"]
