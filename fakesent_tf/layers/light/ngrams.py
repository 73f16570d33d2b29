"""N-grams."""

ENDS_A_WORD = 256
