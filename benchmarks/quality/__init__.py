"""How good `distill` and `classify` are, beside their rivals."""
