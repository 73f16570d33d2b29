"""Makes the keywords and vectors of stored texts. It streams, so they needn't fit in memory."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import Progress, say, warn
from fakesent_tf.search.encoder import Encoder
from fakesent_tf.search.keywords import Keywords
from fakesent_tf.search.passages import SIZE
from fakesent_tf.search.ranking import Ranker
from fakesent_tf.search.terms import Analyzer, guess_language
from fakesent_tf.search.texts import Passage, Texts
from fakesent_tf.search.vectors import Vectors, write_vectors
from fakesent_tf.tables.beir import Judged

_TITLE_WEIGHT = 0.8  # Beside a passage of the same length.
_MOST_TITLE_RATIO = 2
_FEW_DROPPED, _MOST_DROPPED = 2, 0.25  # An update may drop that many documents, or that share.


def index_texts(
    data: Path,
    texts: Texts,
    encoder: Encoder,
    language: str | None = None,
    earlier: Ranker | None = None,
) -> Ranker:
    """Writes the keywords and vectors of some texts.

    Args:
      data: The folder that holds the texts.
      texts: What `write_texts` stored there.
      encoder: It makes the vectors.
      language: That of the keywords, if it isn't to be guessed.
      earlier: An index with the same encoder, whose vectors needn't be made again.
    """
    if language is None:
        language = guess_language([some[len(some) // 2].text for some in texts.sample()])
    count, encoded = texts.passage_count, 0

    def keyword_texts() -> Iterator[str]:
        for done, text in enumerate(texts.keyword_texts()):
            progress.show("Indexing keywords", done / len(texts.owners))
            yield text

    def chunks() -> Iterator[np.ndarray]:
        nonlocal encoded
        done = 0
        for passages in texts.chunks():
            progress.show(f"Encoded {done:,} of {count:,} passages", done / count)
            vectors, new = _vectors(passages, encoder, earlier)
            done, encoded = done + len(passages), encoded + new
            yield vectors

    with Progress() as progress:
        keywords = Keywords.build(keyword_texts(), Analyzer(language), data)
        write_vectors(data, count, chunks())
    report = f"Indexed {texts.document_count():,} document(s) as {count:,} passage(s)."
    if earlier:
        gone = len(earlier.texts.ids_not_in(texts))
        report += f" Encoded {encoded:,} new passage(s), and dropped {gone:,} document(s)."
    say(report)
    return Ranker(encoder, texts, Vectors(data), keywords)


def check_dropped(earlier: Texts, texts: Texts, empty_folders: list[str]) -> None:
    """Refuses an update that looks as if the input were incomplete, or its ids had changed."""
    gone, count = earlier.ids_not_in(texts), earlier.document_count()
    starts = tuple(f"{folder}/" for folder in empty_folders)
    if unseen := [id for id in gone if str(id).startswith(starts)]:
        raise InputError(
            f"The index has {len(unseen):,} document(s), such as {unseen[0]!r:.80}, from a folder "
            "that is now empty, as if it weren't mounted. Nothing was changed. If they are meant "
            "to go, remove that folder or pass --allow_drop."
        )
    if len(gone) == count or len(gone) > max(_FEW_DROPPED, _MOST_DROPPED * count):
        raise InputError(
            f"This would drop {len(gone):,} of the index's {count:,} documents, such as "
            f"{gone[0]!r:.80}. Nothing was changed. Check --input and its ids, or pass "
            "--allow_drop if they are meant to go."
        )


def check_answers(texts: Texts, judged: list[Judged]) -> None:
    """Refuses judged queries whose ids name no document at all."""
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


def _vectors(
    passages: list[Passage], encode: Encoder, earlier: Ranker | None
) -> tuple[np.ndarray, int]:
    """[passages, dim], and how many of them had no earlier vector."""
    digests = [passage.digest for passage in passages]
    vectors: dict[bytes, np.ndarray] = {}
    if earlier:
        kept = earlier.texts.numbers(digests)
        vectors |= zip(kept, earlier.vectors.rows[list(kept.values())], strict=True)
    new = [passage for passage in passages if passage.digest not in vectors]
    if new:
        made = _titled_vectors(new, encode).astype(np.float16)
        vectors |= zip((passage.digest for passage in new), made, strict=True)
    return np.array([vectors[digest] for digest in digests]), len(new)


def _titled_vectors(passages: list[Passage], encode: Encoder) -> np.ndarray:
    """A title and heading are encoded once, and added to each passage below them.

    A text's vector is near the sum of its words', whose length grows as the root of their number.
    """
    titles = [passage.context[:SIZE] for passage in passages]
    texts = [passage.text for passage in passages]
    rows = {text: row for row, text in enumerate(dict.fromkeys(filter(None, titles + texts)))}
    vectors = encode(list(rows))
    ratios = np.divide([*map(len, titles)], [*map(len, texts)], dtype=np.float32)
    weights = _TITLE_WEIGHT * np.sqrt(np.minimum(ratios, _MOST_TITLE_RATIO))
    of_titles = vectors[[rows.get(title, 0) for title in titles]]  # A missing one has no weight.
    return unit_length(vectors[[rows[text] for text in texts]] + weights[:, None] * of_titles)
