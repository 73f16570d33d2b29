"""Trains a classifier on the answers of a prompted language model.

Needs: pip install torch transformers
Usage: python prompted_teacher.py reviews.txt

To use a hosted model, replace the body of `ask` with a call to its client. Each answer is kept in
the run folder, so after a failure the same command goes on without asking again.
"""

import sys

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import fakesent_tf

MODEL, CLASSES = "google/flan-t5-small", ["negative", "positive"]
PROMPT = "Review: {}\nIs this review negative or positive?"

tokenizer = AutoTokenizer.from_pretrained(MODEL)
language_model = AutoModelForSeq2SeqLM.from_pretrained(MODEL)


@torch.inference_mode()
def ask(texts: list[str]) -> list[str]:
    prompts = [PROMPT.format(text[:1_000]) for text in texts]
    inputs = tokenizer(prompts, padding=True, return_tensors="pt")
    answers = language_model.generate(**inputs, max_new_tokens=2)
    return tokenizer.batch_decode(answers, skip_special_tokens=True)


model = fakesent_tf.train(corpus=sys.argv[1], teacher=ask, classes=CLASSES, run_dir="runs/prompted")
print(model.predict(["A joy from start to finish.", "Two hours that I want back."]))
