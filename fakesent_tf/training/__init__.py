"""The corpus, its batches, the loop, and the steps of a run. Start at `runner.py`."""
