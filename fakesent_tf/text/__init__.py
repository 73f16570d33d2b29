"""The in-graph tokenizer, vocabularies, word vectors and TF-IDF. Internal."""
