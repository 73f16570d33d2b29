"""Errors, atomic files, messages and chunks. No TensorFlow. Internal."""
