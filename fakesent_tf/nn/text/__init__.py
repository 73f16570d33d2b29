"""Text to token ids, and the choice of a vocabulary."""
