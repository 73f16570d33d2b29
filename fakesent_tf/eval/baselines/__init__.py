"""What a user would reach for in place of a model, to search or to find wrong words. Internal."""
