"""The passages and the questions that a student learns to search with, as its run stores them."""

import heapq
import itertools
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import warn
from fakesent_tf.core.storage import layout
from fakesent_tf.distill import corpus_documents
from fakesent_tf.search.documents import Document
from fakesent_tf.search.passages import cut, titled
from fakesent_tf.tables.questions import Questions
from fakesent_tf.tables.sentences import split, tidy
from fakesent_tf.training.data.corpus import Corpus

_Passage = tuple[int, int, str]  # Its document's number, its place there, and its titled text.


class Pairs(NamedTuple):
    passages: list[str]  # Each starts with its title. They are in the order of their documents.
    documents: list[int]  # The number of each passage's document.
    cut: list[int]  # The numbers of the passages to take spans from.
    questions: list[str]
    answers: list[tuple[int, int]]  # The number of a question, and of a document that answers it.

    def write(self, folder: Path) -> None:
        (folder / layout.PAIRS).write_text(json.dumps(self._asdict()))

    @staticmethod
    def read(folder: Path) -> "Pairs":
        try:
            return Pairs(**json.loads((folder / layout.PAIRS).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"{folder / layout.PAIRS} is missing or damaged. Delete its folder, and `train` "
                "will prepare the corpus again."
            ) from error


def gather_pairs(corpus: Corpus, questions: Questions | None, most: int) -> Pairs | None:
    """A random sample of at most `most` passages and as many of the user's pairs, with answers."""
    config, draws = corpus.config, random.Random(corpus.config.seed)
    if config.pairs == "none":
        return None
    cuts = config.pairs == "cut" or corpus_documents.has_documents(corpus)
    if not (cuts or questions):
        return None
    asked = questions.pairs if questions else []
    if len(asked) > most:
        asked = draws.sample(asked, most)

    answers = _Answers({pair.answer for pair in asked})
    sample: list[tuple[float, _Passage]] = []
    sentences_left = config.max_sentences
    documents = corpus_documents.each_document(
        corpus, bool(questions), lambda id: cuts or id in answers.wanted
    )
    for number, document in enumerate(documents):
        answers.look_in(number, document)
        if cuts and corpus_documents.holds_sentences(document.text, config.language):
            for passage in _passages(number, document):
                keep = heapq.heappush if len(sample) < most else heapq.heappushpop
                keep(sample, (draws.random(), passage))
        if cuts and sentences_left is not None:
            sentences_left -= len(list(split(document.text, config.language)))
            cuts = sentences_left > 0
        if not (cuts or questions):
            break

    if blank := [pair for pair in asked if answers.is_blank(pair.answer)]:
        warn(
            f"Left out {len(blank):,} pair(s) whose document is blank, such as {blank[0].answer!r}."
        )
        asked = [pair for pair in asked if not answers.is_blank(pair.answer)]
    found = answers.documents(questions._replace(pairs=asked)) if questions else {}
    to_cut = {passage for _, passage in sample}
    passages = sorted(to_cut.union(*itertools.starmap(_passages, found.values())))
    if config.pairs == "cut" and len({number for number, _, _ in passages}) < 2:
        raise InputError(
            f"--pairs=cut needs rows or files of several sentences each, and {corpus.name} has "
            "fewer than two. Split it into documents, or leave that flag out."
        )
    if not passages:
        return None
    numbers = {text: place for place, text in enumerate(dict.fromkeys(q for q, _ in asked))}
    return Pairs(
        passages=[text for _, _, text in passages],
        documents=[number for number, _, _ in passages],
        cut=[row for row, passage in enumerate(passages) if passage in to_cut],
        questions=list(numbers),
        answers=[(numbers[question], found[answer][0]) for question, answer in asked],
    )


def _passages(number: int, document: Document) -> Iterator[_Passage]:
    for place, text in enumerate(cut(document.text) or cut(document.title)):
        yield number, place, titled(document.title, text)


class _Answers:
    """Finds the documents that answers name or repeat, in one pass over the corpus."""

    def __init__(self, wanted: set[str]) -> None:
        self.wanted = wanted
        self._wanted_texts = set(map(tidy, wanted))
        self._by_id: dict[str, list[tuple[int, Document]]] = {}
        self._by_text: dict[str, tuple[int, Document]] = {}
        self._blank: set[str] = set()
        self._count, self._example = 0, ""

    def look_in(self, number: int, document: Document) -> None:
        id = str(document.id)
        self._count, self._example = number + 1, self._example or id
        if id in self.wanted and document.is_blank:
            self._blank.add(id)
        elif id in self.wanted:
            self._by_id.setdefault(id, []).append((number, document))
        if self.wanted and (text := tidy(document.text)) in self._wanted_texts:
            self._by_text.setdefault(text, (number, document))

    def is_blank(self, id: str) -> bool:
        return id in self._blank and id not in self._by_id

    def documents(self, questions: Questions) -> dict[str, tuple[int, Document]]:
        """Each answer's document with its number. A text that the corpus lacks is a new one."""
        ids = questions.ids(self._by_id, self._example)
        found = {}
        for _, answer in questions.pairs:
            if answer not in ids:
                new = self._count + len(self._by_text), Document("", "", answer)
                found[answer] = self._by_text.setdefault(tidy(answer), new)
            elif len(named := self._by_id[answer]) == 1:
                found[answer] = named[0]
            else:
                raise InputError(
                    f"{questions.name}: {len(named):,} documents of the corpus have the id "
                    f"{answer!r:.80}. Give each its own, or name another --id_column."
                )
        return found
