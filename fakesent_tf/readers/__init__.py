"""Users' files as records, documents and sentences, and tables out. No TensorFlow. Internal."""
