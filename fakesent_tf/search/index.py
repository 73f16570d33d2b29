"""The public `Index`, and the update of one in its folder."""

import itertools
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.core.arrays import Sentences, as_texts, chunked
from fakesent_tf.core.errors import FakesentError, InputError, NewerReleaseError, SettingsError
from fakesent_tf.core.files import PathLike, cannot_write
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.storage import index_folder, layout
from fakesent_tf.model import Hit, Model
from fakesent_tf.search import mix
from fakesent_tf.search.building import Earlier, write_data
from fakesent_tf.search.documents import Document, Id, documents_of
from fakesent_tf.search.encoder import Encode, Encoder, store_model
from fakesent_tf.search.ranking import Ranker
from fakesent_tf.tables.beir import Judged


class Index:
    """Documents made searchable, by `Index.build` or `Index.load`. It never changes.

    >>> index = fakesent_tf.Index.build(model, ["An owl.", "Error E1042."], ids=["owl", "error"])
    >>> index.search("what is E1042", top_k=1)[0].id
    'error'
    >>> index.save("help.index")
    >>> len(fakesent_tf.Index.load("help.index"))
    2
    """

    def __init__(self, data: Path, record: index_folder.Record) -> None:
        self._data = data.absolute()
        self._facts = {name: record[name] for name in _FACTS}
        if not 0 <= record["keyword_weight"] <= 1:
            raise ValueError("its keyword_weight is not from 0 to 1")
        self._encoder = Encoder(data / layout.SEARCH_MODEL, record["dim"])
        self._ranker = Ranker(data, self._encoder, record["language"])

    def __len__(self) -> int:
        return self._ranker.texts.document_count()

    def __repr__(self) -> str:
        passages = self._ranker.texts.passage_count
        return f"<fakesent_tf.Index: {len(self):,} documents, {passages:,} passages>"

    def __reduce__(self) -> Any:
        raise TypeError("An Index can't be pickled. `save` it, and `load` it where it is needed.")

    @classmethod
    def build(
        cls,
        model: Model | PathLike,
        texts: Sentences,
        ids: Iterable[Id] | None = None,
        *,
        titles: Sentences | None = None,
        judged: Iterable[tuple[str, Id]] | None = None,
        reuse: "Index | None" = None,
    ) -> "Index":
        """Streams texts of any length into a temporary folder. `save` keeps the result.

        Args:
          ids: A string or a whole number for each text. The default is its place, from 0.
          judged: Queries, each with the id of an answer. The mix of scores is chosen on them.
          reuse: An earlier index. If it has the same model, only new passages are encoded.
        """
        documents = documents_of(texts, ids, titles)
        queries = None if judged is None else mix.from_pairs(judged)
        folder = Path(tempfile.mkdtemp(prefix="fakesent-index-"))
        try:
            index = cls(folder, _write(folder, model, documents, None, queries, reuse))
        except BaseException as error:
            shutil.rmtree(folder)
            if isinstance(error, OSError):
                raise cannot_write(folder.parent, error) from error
            raise
        weakref.finalize(index, _remove, folder, os.getpid())
        return index

    @classmethod
    def load(cls, folder: PathLike) -> "Index":
        """Opens what `save` or `fakesent index` wrote. It needs no TensorFlow."""
        return index_folder.read(Path(folder).expanduser(), cls)

    def save(self, folder: PathLike) -> None:
        """Writes one self-contained folder. An index that is there already is replaced whole."""
        with index_folder.updating(Path(folder).expanduser()) as data:
            if not self._data.is_dir():
                raise FakesentError(
                    f"{self._data.parent} has changed since this index was loaded. Load it again."
                )
            if data.parent.samefile(self._data.parent):
                return
            shutil.copytree(self._data, data, dirs_exist_ok=True, copy_function=shutil.copyfile)
            data.chmod(data.parent.stat().st_mode)  # A temporary folder is for its owner alone.
            index_folder.commit(data, self._facts)

    def search(self, query: str | bytes | Sentences, top_k: int = 5) -> Any:
        """A `Hit` for each of the best documents, best first. Several queries get a list each."""
        if top_k < 1:
            raise SettingsError(f"--top_k must be at least 1. Received: {top_k}.")
        found = []
        for queries in chunked(as_texts([query] if isinstance(query, str | bytes) else query)):
            pairs = zip(queries, self._encoder(queries), strict=True)
            found += [self._hits(text, vector, top_k) for text, vector in pairs]
        return found[0] if isinstance(query, str | bytes) else found

    def passages(self) -> Iterator[tuple[Id, str, np.ndarray]]:
        """Each passage's document id, its text, and its unit vector, in float32."""
        chunks = self._ranker.texts.sections()
        passages = itertools.chain.from_iterable(itertools.chain.from_iterable(chunks))
        for passage, vector in zip(passages, self._ranker.vectors.rows, strict=True):
            yield passage.id, passage.text, vector.astype(np.float32)

    def _hits(self, query: str, vector: np.ndarray, top_k: int) -> list[Hit]:
        if not query.strip():
            return []
        ranker, weight = self._ranker, self._facts["keyword_weight"]
        found, hits = ranker.candidates(query, vector, top_k), []
        for section, score in zip(*ranker.best(found, weight, top_k), strict=True):
            id, passage = ranker.best_passage(found, section, weight)
            hits.append(Hit(int(ranker.texts.owners[section]), passage, float(score), id))
        return hits


# The rest is internal.

_FACTS = "dim", "language", "named_language", "keyword_weight", "judged_queries"


def update(
    folder: Path,
    model: PathLike | None,
    documents: Iterable[Document],
    language: str | None = None,
    judged: list[Judged] | None = None,
) -> None:
    """Makes `folder` the index of the documents. Without `model`, it keeps the one that it has."""
    with index_folder.updating(folder) as data:
        earlier = None
        if index_folder.is_index(folder):
            try:
                earlier = index_folder.read(folder, Index, thoroughly=True)
            except InputError as error:
                if model is None or isinstance(error, NewerReleaseError):
                    raise
                warn(f"The index that was in {folder} is damaged, so everything is encoded again.")
        source: Model | PathLike
        if model is not None:
            source = model
        elif earlier is not None:
            source = earlier._encoder.model()
        else:
            raise SettingsError(f"--model is missing. {folder} has no index yet, so name one.")
        index_folder.commit(data, _write(data, source, documents, language, judged, earlier))


def ranker_of(index: Index) -> Ranker:
    return index._ranker


def ranker_with(encode: Encode, documents: Iterable[Document], folder: Path) -> Ranker:
    """For comparing encoders on the same passages. `folder` must be empty."""
    return Ranker(folder, encode, write_data(folder, documents, encode))


def _write(
    data: Path,
    model: Model | PathLike,
    documents: Iterable[Document],
    language: str | None,
    judged: list[Judged] | None,
    earlier: Index | None,
) -> index_folder.Record:
    encoder = store_model(model, data / layout.SEARCH_MODEL)
    reusable, weight, judged_count = None, None, 0
    if earlier is not None:
        language = language or earlier._facts["named_language"]
        if earlier._encoder.fingerprint != encoder.fingerprint:
            lost = earlier._facts["judged_queries"] and judged is None
            advice = " The mix is the default again, unless you give --judged." if lost else ""
            say(f"The model has changed, so everything is encoded again.{advice}")
        else:
            reusable = Earlier(earlier._ranker.texts, earlier._ranker.vectors.rows)
            if judged_count := earlier._facts["judged_queries"]:
                weight = earlier._facts["keyword_weight"]
    used_language = write_data(data, documents, encoder, language, reusable, judged)
    ranker = Ranker(data, encoder, used_language)
    encoder.warn_if_unreadable([section[0].text for section in ranker.texts.sample()])
    if judged is not None:
        weight, judged_count = mix.choose_weight(ranker, judged), len(judged)
    elif weight is None:
        weight = mix.default_weight(ranker)
    why = f"as chosen on {judged_count:,} judged queries" if judged_count else "by default"
    say(f"Keywords ({used_language}) make {weight:.0%} of a score, {why}.")
    return {
        "dim": encoder.info.dim,
        "language": used_language,
        "named_language": language,
        "keyword_weight": weight,
        "judged_queries": judged_count,
    }


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked process leaves it to its parent.
        shutil.rmtree(folder, ignore_errors=True)
