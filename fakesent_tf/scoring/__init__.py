"""The word scorer, and the likely errors and junk that it learns from."""
