"""The tokenizer, the recurrent encoders, and the network that holds one with its objective."""
