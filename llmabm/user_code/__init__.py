"""A user's own Python files: importing them, and telling whether they have changed."""
