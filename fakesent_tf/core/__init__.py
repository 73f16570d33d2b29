"""Errors, files, messages and settings, which every other package uses."""
