"""Documents made searchable, by their passages' vectors and by keywords. Start at `index.py`."""
