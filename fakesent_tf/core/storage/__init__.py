"""The stored formats: runs, model files, light models and indexes."""
