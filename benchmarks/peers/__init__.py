"""Other ways to get the same decisions. Each takes rendered prompts, and gives the log-odds of O against I."""
