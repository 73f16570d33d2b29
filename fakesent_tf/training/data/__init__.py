"""A corpus as shards of token ids, and those as batches."""
