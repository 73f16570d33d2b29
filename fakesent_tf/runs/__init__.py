"""The whole `train` job. Internal."""
