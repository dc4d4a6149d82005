"""Carrying out a plan in a folder, and what to do about runs that fail."""
