"""A small encoder that learns a teacher's vectors, and then learns to search."""
