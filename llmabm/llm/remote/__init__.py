"""One session that serves workers in other processes, so that they share its replies, caps and limits on rate."""
