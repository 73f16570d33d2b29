"""What the TensorFlow tokenizer and a light model's must agree on."""

SPECIAL_TOKENS = ("<pad>", "<unk>", "<s>", "</s>")
PAD, UNKNOWN, START, END = range(len(SPECIAL_TOKENS))

# Bounds the work on a huge text before any regular expression sees it.
BYTES_PER_TOKEN = 100
