"""The columns of the tasks that need more of a model than a vector a sentence. Internal."""
