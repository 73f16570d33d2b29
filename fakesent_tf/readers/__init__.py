"""Users' files as records, documents and sentences. No TensorFlow. Internal."""
