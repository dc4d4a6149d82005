"""The report and summary of a finished folder."""
