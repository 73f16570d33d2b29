"""How a classifier copes with emails, off-topic text and wrong labels, and how well it explains.

    python -m benchmarks.quality.routing --domains=domains/ --off_topic=oos_test.txt banking77

It shares its sets, runs and baselines with `benchmarks.quality.classify`, and prints lines of JSON.
"""

import argparse
import json
import random
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import fakesent_tf
from benchmarks.quality.classify import as_truth, tfidf, trained
from fakesent_tf.inference.words import word_spans

# No setting was chosen on these.
GREETINGS = ["Hi there,", "Dear Sir or Madam,", "Good afternoon, I hope your week is going well."]
SIGNATURES = [
    "Many thanks, Elena",
    "Yours faithfully, D. Okafor, Office Manager, Harbour Supplies",
    "I look forward to your reply. Regards, Sam. Sent from a mobile device",
]
FOOTERS = [
    "This message is private and may be legally protected. It is for the named recipient only. If "
    "it reached you by mistake, please tell us at once, remove it from your computer, and do not "
    "share what it says. We scan outgoing mail for viruses, but cannot promise that it has none.",
    "Please consider the environment before printing this email. The views in it are those of its "
    "writer, and not necessarily those of the firm. Its contents are confidential, and no contract "
    "may be concluded by email. We may monitor messages for security and training purposes.",
]


def emails(model, texts, labels, flags):
    """Accuracy on the test rows, wrapped. Both were trained on the bare ones."""
    choose = random.Random(0).choice
    letters = [f"{choose(GREETINGS)} {text} {choose(SIGNATURES)}" for text in texts[2]]
    kinds = {"letter": letters, "footer": [f"{text} {choose(FOOTERS)}" for text in letters]}
    truths = [as_truth(part, model.classes) for part in labels]
    contenders = {
        "model": lambda some: model.predict_proba(some).argmax(axis=1),
        "tfidf": tfidf(texts, truths),
    }
    found = {}
    for kind, wrapped in kinds.items():
        found[kind] = {x: 100 * np.mean(f(wrapped) == truths[2]) for x, f in contenders.items()}
        found[kind]["turned_away"] = 100 * np.mean(model.familiarity(wrapped) < 0.05)
    return found


def off_topic(model, texts, labels, flags):
    others = flags.off_topic.read_text("utf-8").splitlines()
    is_real = np.arange(len(texts[2]) + len(others)) < len(texts[2])
    familiarity = model.familiarity(texts[2] + others)
    probability = model.predict_proba(texts[2] + others).max(axis=1)
    return {
        "auroc": roc_auc_score(is_real, familiarity),
        "auroc_of_probability": roc_auc_score(is_real, probability),
        "real_turned_away": 100 * np.mean(familiarity[is_real] < 0.05),
        "off_topic_turned_away": 100 * np.mean(familiarity[~is_real] < 0.05),
    }


def wrong_labels(model, texts, labels, flags):
    """Changes 5% of the training labels, and looks for those in as many top rows of `review`.

    The model needn't train again, since its weights have no say about its own training rows.
    """
    generator, noisy = random.Random(1), list(labels[0])
    changed = generator.sample(range(len(noisy)), len(noisy) // 20)
    for row in changed:
        noisy[row] = generator.choice([label for label in model.classes if label != noisy[row]])
    listed = [row.index for row in model.review(texts[0], noisy)]
    found = 100 * len(set(listed[: len(changed)]).intersection(changed)) / len(changed)
    return {"changed": len(changed), "listed": len(listed), "found": found}


def explanations(model, texts, labels, flags):
    """How often the label changes without the two words that count most, or two others."""
    generator, some = random.Random(0), texts[2][:300]
    rest = {"named": [], "others": []}
    for text, words in zip(some, model.explain(some), strict=True):
        named = {word.text.casefold() for word in words[:2]}
        others = sorted({text[slice(*span)].casefold() for span in word_spans(text)} - named)
        rest["named"].append(without(text, named))
        rest["others"].append(without(text, generator.sample(others, min(2, len(others)))))
    before = model.predict(some)
    return {kind: 100 * np.mean(model.predict(left) != before) for kind, left in rest.items()}


def without(text, words):
    for start, end in reversed(word_spans(text)):
        if text[start:end].casefold() in words:
            text = text[:start] + text[end:]
    return text


JOBS = {job.__name__: job for job in (emails, off_topic, wrong_labels, explanations)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--domains", type=Path, required=True)
    parser.add_argument("--off_topic", type=Path, required=True, help="a text on each line")
    parser.add_argument("--work_dir", type=Path, default=Path("runs/classifiers"))
    parser.add_argument("--jobs", default=",".join(JOBS))
    parser.add_argument("sets", nargs="+")
    flags = parser.parse_args()
    flags.work_dir.mkdir(parents=True, exist_ok=True)
    for name in flags.sets:
        run, _, texts, labels = trained(name, flags)
        model = fakesent_tf.load(run / "light")
        for job in flags.jobs.split(","):
            row = JOBS[job](model, texts, labels, flags)
            print(json.dumps({"set": name, "job": job} | row, default=float), flush=True)


if __name__ == "__main__":
    main()
