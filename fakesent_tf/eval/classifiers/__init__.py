"""The classifiers that are fitted to frozen vectors. Internal."""
