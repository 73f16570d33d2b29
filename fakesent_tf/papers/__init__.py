"""Fake sentence detection, the skip-thought family, and the contrastive objectives."""
