"""What a user does with a trained model, in NumPy, over any backend. No TensorFlow. Internal."""
