"""The tasks' data: where it comes from and how it is read. Internal."""
