"""`classify`: a classifier from a labelled table, with its own steps before and after training."""
