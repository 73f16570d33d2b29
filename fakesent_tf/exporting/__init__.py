"""A model as a SavedModel, with its warm-up requests and its card. Internal."""
