"""What is done with a finished folder: forks, effects, checks of robustness, probes and bundles."""
