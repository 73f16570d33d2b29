"""The public `Index`, and the update of one in its folder."""

import itertools
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.core.arrays import Sentences, as_texts
from fakesent_tf.core.errors import FakesentError, InputError, NewerReleaseError, SettingsError
from fakesent_tf.core.files import PathLike, cannot_write
from fakesent_tf.core.forks import delaying_forks
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.storage import index_folder, layout
from fakesent_tf.model import Hit, Model
from fakesent_tf.search import building, mix
from fakesent_tf.search.documents import Document, Id, Source, documents_of
from fakesent_tf.search.encoder import Encoder, open_encoder, store_model
from fakesent_tf.search.keywords import Keywords
from fakesent_tf.search.ranking import Ranker
from fakesent_tf.search.terms import TERMS_VERSION, Analyzer
from fakesent_tf.search.texts import Texts, write_texts
from fakesent_tf.search.vectors import Vectors
from fakesent_tf.tables.beir import Judged

_LONGEST_QUERY = 10_000  # Characters.
_FACTS = "dim", "language", "named_language", "keyword_weight", "judged_queries"
_NEWER_FACTS = {"terms": "1", "reading": {}}  # As format 1 had them.
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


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
        self._data, self._facts = data.absolute(), _facts_in(record)
        encoder = open_encoder(data / layout.SEARCH_MODEL, record["dim"])
        with delaying_forks():
            texts = Texts(data)
            self._ranker = Ranker(encoder, texts, Vectors(data), self._keywords(texts))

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
        model: Model | PathLike | None,
        texts: Sentences,
        ids: Iterable[Id] | None = None,
        *,
        titles: Sentences | None = None,
        judged: Iterable[tuple[str, Id]] | None = None,
        reuse: "Index | None" = None,
    ) -> "Index":
        """Streams texts of any length into a temporary folder. `save` keeps the result.

        Args:
          model: One of ours or its path, a pretrained ONNX encoder's name or folder, or None for
            the default one.
          texts: The documents. Those with HTML tags or Markdown headings are read as pages.
          ids: A string or a whole number for each text. The default is its place, from 0.
          titles: A title for each text.
          judged: Queries, each with the id of an answer. The mix of scores is chosen on them.
          reuse: An earlier index. If it has the same model, only new passages are encoded.
        """
        source = Source(documents_of(texts, ids, titles), {}, [])
        queries = None if judged is None else mix.from_pairs(judged)
        try:
            folder = Path(tempfile.mkdtemp(prefix="fakesent-index-"))
        except OSError as error:
            raise FakesentError(f"There is no temporary folder ({error}). Set TMPDIR.") from error
        try:
            encoder = store_model(model, folder / layout.SEARCH_MODEL)
            index = cls(folder, _write(folder, encoder, source, None, queries, reuse))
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
            hidden = shutil.ignore_patterns(".*")
            shutil.copytree(self._data, data, False, hidden, shutil.copyfile, dirs_exist_ok=True)
            data.chmod(data.parent.stat().st_mode)  # A temporary folder is for its owner alone.
            index_folder.commit(data, self._facts)

    def search(
        self, query: str | bytes | Sentences, top_k: int = 5, *, within: str | None = None
    ) -> Any:
        """Finds the documents that best answer a query.

        Args:
          query: A text of up to 10,000 characters, or several.
          top_k: The most documents to give.
          within: Search only the documents whose id starts with this.

        Returns:
          A `Hit` for each document, best first. Several queries get a list each.
        """
        if top_k < 1:
            raise SettingsError(f"--top_k must be at least 1. Received: {top_k}.")
        queries = as_texts([query] if isinstance(query, str | bytes) else query)
        if (longest := max(map(len, queries), default=0)) > _LONGEST_QUERY:
            raise InputError(
                f"A query has {longest:,} characters, and the most is {_LONGEST_QUERY:,}. "
                "Shorten it."
            )
        among = self._ranker.texts.sections_within(as_texts([within])[0]) if within else None
        found = [self._hits(text, top_k, among) for text in queries]
        return found[0] if isinstance(query, str | bytes) else found

    def passages(self) -> Iterator[tuple[Id, str, np.ndarray]]:
        """Each passage's document id, its text, and its unit vector, in float32."""
        passages = itertools.chain.from_iterable(self._ranker.texts.chunks())
        for passage, vector in zip(passages, self._ranker.vectors.rows, strict=True):
            yield passage.id, passage.text, vector.astype(np.float32)

    def _hits(self, query: str, top_k: int, among: np.ndarray | None) -> list[Hit]:
        if not query.strip() or (among is not None and not len(among)):
            return []
        hits = []
        for number, best, score in self._ranker.search(
            query, self._facts["keyword_weight"], top_k, among
        ):
            place = best.title or None, best.heading or None, best.anchor or None
            hits.append(Hit(number, best.text, float(score), best.id, *place))
        return hits

    def _keywords(self, texts: Texts) -> Keywords:
        """Stored terms that were made by other rules than a query's would miss words in silence."""
        analyzer = Analyzer(self._facts["language"])
        why = "another release made them. Run `fakesent index` again to store the new ones"
        if self._facts["terms"] == TERMS_VERSION:
            try:
                return Keywords.open(self._data, analyzer)
            except OSError:
                why = "opening them needs a temporary folder. Set TMPDIR to a writable one"
        warn(f"This index's keywords are being rebuilt in memory, because {why}.")
        return Keywords.build(texts.keyword_texts(), analyzer, None)


# The rest is internal.


class _Earlier(Index):
    """An index that is being replaced, so that only its texts and vectors matter."""

    def _keywords(self, texts: Texts) -> Keywords:
        return Keywords.build([], Analyzer(self._facts["language"]), None)


def update(
    folder: Path,
    model: PathLike | None,
    read: Callable[[dict[str, Any]], Source],
    language: str | None = None,
    judged: list[Judged] | None = None,
    allow_drop: bool = False,
) -> None:
    """Makes `folder` the index of some documents.

    Args:
      folder: An index, or a place for one.
      model: As for `Index.build`, but None keeps the model of an index that is there.
      read: Opens the documents, given how those of that index were read.
      language: That of the keywords, if it isn't to be guessed.
      judged: Queries to choose the mix of scores on.
      allow_drop: Whether many of that index's documents may go.
    """
    with index_folder.updating(folder) as data:
        earlier = None
        if index_folder.is_index(folder):
            try:
                earlier = index_folder.read(folder, _Earlier, thoroughly=True)
            except InputError as error:
                if model is None or isinstance(error, NewerReleaseError):
                    raise
                warn(f"The index that was in {folder} is damaged, so everything is encoded again.")
        source = read(index_folder.reading_of(folder))
        if earlier is not None and model is None:
            name, encoder = layout.SEARCH_MODEL, earlier._ranker.encoder
            shutil.copytree(earlier._data / name, data / name, copy_function=shutil.copyfile)
        else:
            encoder = store_model(model, data / layout.SEARCH_MODEL)
        facts = _write(data, encoder, source, language, judged, earlier, allow_drop)
        index_folder.commit(data, facts)


def ranker_of(index: Index) -> Ranker:
    return index._ranker


def ranker_with(encoder: Encoder, documents: Iterable[Document], folder: Path) -> Ranker:
    """For comparing encoders on the same passages. `folder` must hold no index."""
    return building.index_texts(folder, write_texts(folder, documents), encoder)


def _facts_in(record: index_folder.Record) -> index_folder.Record:
    if not 0 <= record["keyword_weight"] <= 1:
        raise ValueError("its keyword_weight is not from 0 to 1")
    record = _NEWER_FACTS | record
    return {name: record[name] for name in (*_FACTS, *_NEWER_FACTS)}


def _write(
    data: Path,
    encoder: Encoder,
    source: Source,
    language: str | None,
    judged: list[Judged] | None,
    earlier: Index | None,
    allow_drop: bool = True,
) -> index_folder.Record:
    """Writes an index's data. A fault in the documents shows before anything is encoded."""
    texts = write_texts(data, source.documents)
    if earlier is not None and not allow_drop:
        building.check_dropped(earlier._ranker.texts, texts, source.empty_folders)
    if judged is not None:
        building.check_answers(texts, judged)
    reusable, weight, judged_count = None, None, 0
    if earlier is not None:
        language = language or earlier._facts["named_language"]
        if earlier._ranker.encoder.fingerprint != encoder.fingerprint:
            lost = earlier._facts["judged_queries"] and judged is None
            advice = " The mix is the default again, unless you give --judged." if lost else ""
            say(f"The model has changed, so everything is encoded again.{advice}")
        else:
            reusable = earlier._ranker
            if judged_count := earlier._facts["judged_queries"]:
                weight = earlier._facts["keyword_weight"]
    ranker = building.index_texts(data, texts, encoder, language, reusable)
    if (readable := mix.readable_share(ranker)) < 0.9:
        warn(
            f"This model can't read {1 - readable:.0%} of a sample of the documents, so only "
            f"keywords find those. To search them by meaning, name a --model for their language, "
            f"such as {_MULTILINGUAL}, or train one on them with `train --objective=distill`."
        )
    if judged is not None:
        weight, judged_count = mix.choose_weight(ranker, judged), len(judged)
    elif weight is None:
        weight = mix.default_weight(ranker)
    why = f"as chosen on {judged_count:,} judged queries" if judged_count else "by default"
    used_language = ranker.keywords.analyzer.language
    say(f"Keywords ({used_language}) make {weight:.0%} of a score, {why}.")
    return {
        "dim": ranker.vectors.rows.shape[1],
        "language": used_language,
        "named_language": language,
        "keyword_weight": weight,
        "judged_queries": judged_count,
        "terms": TERMS_VERSION,
        "reading": source.reading,
    }


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked process leaves it to its parent.
        shutil.rmtree(folder, ignore_errors=True)
