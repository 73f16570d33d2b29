"""A model's scores for words, beside chance and counts of words in its own corpus."""

import importlib.util
import itertools
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fakesent_tf.core.errors import FakesentError, InputError
from fakesent_tf.core.messages import warn
from fakesent_tf.core.settings import Config, is_stand_in
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.eval.baselines.word_counts import Bigrams, Chance, Frequency, words_of
from fakesent_tf.eval.contenders import CHANCE, FREQUENCY, MODEL, NGRAMS, Contender
from fakesent_tf.eval.scoring import wrong_words
from fakesent_tf.eval.scoring.intervals import Result
from fakesent_tf.tables.marked_words import MarkedSentence

_READ, _FITTED = 2_000_000, 200_000  # Sentences: a sample of the first ones is counted.


def columns(
    sentences: list[MarkedSentence],
    field: dict[str, Contender],
    controls: bool,
    baseline_text: list[str] | None,
    report: Callable[[str, str], None],
) -> Iterator[tuple[str, Result]]:
    def scored(name: str, scorer: Any, *notes: str) -> tuple[str, Result]:
        report(name, "scoring words")
        if not (hasattr(scorer, "score_words") and hasattr(scorer, "score")):
            raise InputError(
                "Marked words need scores for words, and this encoder gives only vectors. Pass a "
                "model, or an object with a model's `score_words` and `score`."
            )
        return name, wrong_words.score(sentences, scorer) | {"notes": list(notes)}

    scorers = {name: each.model for name, each in field.items()}
    model = scorers.pop(MODEL)
    yield scored(MODEL, model, _note_on_sentences(sentences))
    if controls:
        yield scored(CHANCE, Chance())
        report(FREQUENCY, "counting words")
        if corpus := _fair_sample(model, baseline_text, sentences):
            source = "the run's corpus" if baseline_text is None else "--heldout"
            note = f"the baselines count the words of {len(corpus):,} sentences of {source}."
            yield scored(FREQUENCY, Frequency(corpus), note)
            if importlib.util.find_spec("nltk"):
                yield scored(NGRAMS, Bigrams(corpus))
            else:
                warn("The n-gram model has no column. For that, run `pip install nltk`.")
    for name, other in scorers.items():
        try:
            yield scored(name, other)
        except FakesentError as error:
            warn(f"{name} has no column for marked words. {error}")


def _note_on_sentences(sentences: list[MarkedSentence]) -> str:
    if all(any(sentence.wrong) for sentence in sentences):
        return "every sentence has an error, so there is no AUROC."
    return f"a sentence's length alone has an AUROC of {wrong_words.length_auroc(sentences):.1f}."


def _fair_sample(
    model: Any, given: list[str] | None, marked: list[MarkedSentence]
) -> list[list[str]]:
    """The words of each sentence to count. No marked sentence is among them."""
    try:
        texts = _corpus_of(getattr(model, "run_dirs", [])) if given is None else given
    except FakesentError as error:
        warn(
            "Word frequency and the n-gram model have no columns, since they need the run's "
            f"corpus. {error} Name text for them with --heldout=FILE."
        )
        return []
    scored = {tuple(words_of(sentence.text)) for sentence in marked}
    sample = map(words_of, random.Random(0).sample(texts, min(len(texts), _FITTED)))
    if not (kept := [words for words in sample if tuple(words) not in scored]):
        warn("The baselines have no columns: they need text other than the marked sentences.")
    return kept


def _corpus_of(run_dirs: list[Path]) -> list[str]:
    from fakesent_tf.training.data.corpus import corpus_in_files

    if not (run_dirs and (record := RunFolder(run_dirs[0]).read_record())):
        raise InputError("This model is in no run folder, which would record it.")
    config = Config.from_record(record["settings"])
    if any(map(is_stand_in, config.corpus)):
        raise InputError("It came from Python, and wasn't kept.")
    try:
        corpus = corpus_in_files(config, record)
    except InputError as error:  # Its remedy is a flag of `train`.
        raise InputError(f"It can't be found from here, at {', '.join(config.corpus)}.") from error
    if corpus.fingerprint != record["corpus_fingerprint"]:
        raise InputError(f"{corpus.name} has changed since training.")
    count = min(_READ, config.max_sentences or _READ)
    return [text for _, text in itertools.islice(corpus.sentences(), count)]
