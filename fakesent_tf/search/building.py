"""Writes an index's data. Every pass streams, so memory doesn't grow with the documents."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import Progress, say, warn
from fakesent_tf.core.storage import layout
from fakesent_tf.search import keywords
from fakesent_tf.search.documents import Document
from fakesent_tf.search.encoder import Encode
from fakesent_tf.search.passages import SIZE
from fakesent_tf.search.terms import Analyzer, guess_language
from fakesent_tf.search.texts import Passage, Texts, write_texts
from fakesent_tf.search.vectors import write_vectors
from fakesent_tf.tables.beir import Judged

_TITLE_WEIGHT = 0.8  # Beside a passage of the same length.
_MOST_TITLE_RATIO = 2


class Earlier(NamedTuple):
    """The passages of an index with the same model, whose vectors needn't be made again."""

    texts: Texts
    vectors: np.ndarray


def write_data(
    data: Path,
    documents: Iterable[Document],
    encode: Encode,
    language: str | None = None,
    earlier: Earlier | None = None,
    judged: list[Judged] | None = None,
) -> str:
    """Returns the language of its keywords. A fault in the documents shows before any encoding."""
    blanks = write_texts(data, documents)
    texts = Texts(data)
    if blanks:
        warn(f"{blanks:,} blank document(s) were left out, so they are never found.")
    if judged is not None:
        _check_answers(texts, judged)
    if language is None:
        language = guess_language([some[len(some) // 2].text for some in texts.sample()])
    done = encoded = 0

    def vectors_as_keywords_are_added() -> Iterator[np.ndarray]:
        nonlocal done, encoded
        numbers = iter(range(len(texts.owners)))
        for sections in texts.sections():
            for section in sections:
                writer.add(next(numbers), _keyword_text(section))
            passages = [passage for section in sections for passage in section]
            vectors, new = _vectors(passages, encode, earlier)
            done, encoded = done + len(passages), encoded + new
            progress.show(
                f"{done:,} of {texts.passage_count:,} passages", done / texts.passage_count
            )
            yield vectors

    folder = data / layout.SEARCH_KEYWORDS
    with keywords.writing(folder, Analyzer(language)) as writer, Progress() as progress:
        write_vectors(data, texts.passage_count, vectors_as_keywords_are_added())
    report = f"Indexed {texts.document_count():,} document(s) as {done:,} passage(s)."
    if earlier:
        gone = sum(len(ids) - len(texts.known_ids(ids)) for ids in earlier.texts.all_ids())
        report += f" Encoded {encoded:,} new passage(s), and dropped {gone:,} document(s)."
    say(report)
    return language


def _check_answers(texts: Texts, judged: list[Judged]) -> None:
    wanted = sorted({id for query in judged for id, grade in query.grades.items() if grade > 0})
    numbers = [int(id) for id in wanted if re.fullmatch(r"-?[0-9]{1,18}", id)]
    known = set(map(str, texts.known_ids([*wanted, *numbers])))
    unknown = [id for id in wanted if id not in known]
    if not known:
        raise InputError(
            f"No judged query names a document. Their ids are like {unknown[:1]!r:.80}, and the "
            f"documents' are like {[texts.passages(0, 1)[0].id]!r:.80}. Make them agree."
        )
    if unknown:
        warn(f"{len(unknown):,} judged id(s), such as {unknown[0]!r:.80}, name no document.")


def _keyword_text(section: list[Passage]) -> str:
    title, body = section[0].title, " ".join(passage.text for passage in section)
    return body if body == title else f"{title}\n{body}"


def _vectors(
    passages: list[Passage], encode: Encode, earlier: Earlier | None
) -> tuple[np.ndarray, int]:
    """[passages, dim], and how many of them had no earlier vector."""
    digests = [passage.digest for passage in passages]
    vectors: dict[bytes, np.ndarray] = {}
    if earlier:
        kept = earlier.texts.numbers(digests)
        vectors |= zip(kept, earlier.vectors[list(kept.values())], strict=True)
    new = [passage for passage in passages if passage.digest not in vectors]
    if new:
        made = _titled_vectors(new, encode).astype(np.float16)
        vectors |= zip((passage.digest for passage in new), made, strict=True)
    return np.array([vectors[digest] for digest in digests]), len(new)


def _titled_vectors(passages: list[Passage], encode: Encode) -> np.ndarray:
    """A title is encoded once, and added to each of its passages.

    A text's vector is near the sum of its words', whose length grows as the root of their number.
    """
    titles = [passage.title[:SIZE] for passage in passages]
    texts = [passage.text for passage in passages]
    rows = {text: row for row, text in enumerate(dict.fromkeys(filter(None, titles + texts)))}
    vectors = encode(list(rows))
    ratios = np.divide([*map(len, titles)], [*map(len, texts)], dtype=np.float32)
    weights = _TITLE_WEIGHT * np.sqrt(np.minimum(ratios, _MOST_TITLE_RATIO))
    of_titles = vectors[[rows.get(title, 0) for title in titles]]  # A missing one has no weight.
    return unit_length(vectors[[rows[text] for text in texts]] + weights[:, None] * of_titles)
