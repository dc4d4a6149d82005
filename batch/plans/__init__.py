"""What is to be run: settings, the study that they are for, and the checked plan of its runs."""
