"""The two papers' objectives and their controls, for docs/results.md."""
