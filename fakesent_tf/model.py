"""A trained sentence encoder. Stored pickles name this module, and `_unpickle` in it."""

import pkgutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fakesent_tf.core.arrays import Sentences, as_texts, each_text, unit_length
from fakesent_tf.core.errors import FakesentError, SettingsError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.install import naming_the_full_install
from fakesent_tf.core.objective_table import those_that
from fakesent_tf.core.settings import NEAR
from fakesent_tf.core.storage.light_folder import is_meant_as_light
from fakesent_tf.core.storage.model_file import read_header, run_of, split_paths
from fakesent_tf.core.storage.outputs import checked_output
from fakesent_tf.inference.backend import MEAN_WORD_VECTORS, Backend, ModelInfo
from fakesent_tf.inference.classifier import (
    PREDICT,
    Abstention,
    Classifier,
    Reviewed,
    is_multilabel,
    no_familiarity,
)
from fakesent_tf.inference.duplicates import duplicate_groups
from fakesent_tf.inference.explanation import USUAL_WORDS, explain
from fakesent_tf.inference.long_texts import whole_vectors
from fakesent_tf.inference.nearest import nearest
from fakesent_tf.inference.predictor import Predictor
from fakesent_tf.inference.words import Word, score_words

if TYPE_CHECKING:
    import keras

    from fakesent_tf.nn.keras_backend import KerasBackend

ModelPaths = PathLike | Iterable[PathLike]


@dataclass(frozen=True)
class Hit:
    """One result of a search.

    Attributes:
      index: The number of the text, or of the document in an `Index`.
      sentence: The text, or the document's best passage as plain text.
      score: Higher is better.
      id: From an `Index`, the document's id.
      title: From an `Index`, the document's title, if it has one.
      heading: From an `Index`, the heading above the passage, if there is one.
      anchor: That heading's slug, as GitHub makes it.
    """

    index: int
    sentence: str
    score: float
    id: str | int | None = None
    title: str | None = None
    heading: str | None = None
    anchor: str | None = None


class Model:
    """Made by `fakesent_tf.train` and `fakesent_tf.load`.

    Sentences come as any iterable of `str` or `bytes`, and results keep their order.
    """

    def __init__(self, backend: Backend, run_dirs: Sequence[Path] = ()) -> None:
        self._predictor, self._info = Predictor(backend), backend.info
        self.run_dirs = list(run_dirs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._predictor.backend, self.run_dirs)

    def __deepcopy__(self, memo: Any) -> "Model":
        return self  # It never changes, and scikit-learn's `clone` would copy it for every fold.

    def __repr__(self) -> str:
        kinds = (f"{config.objective} {config.encoder}" for config in self._info.settings)
        return f"<fakesent_tf.Model: {' + '.join(kinds)}, {self.dim} dimensions>"

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier(self._predictor)

    @property
    def dim(self) -> int:
        return self._info.dim

    @property
    def teacher_dim(self) -> int | None:
        """How many of a student's first numbers lie in its teacher's space, or else None."""
        return self._info.teacher_dim

    @property
    def thresholds(self) -> dict[int, float]:
        """For 90, 95 and 99, the `score` that this percentage of held-out sentences reached.

        It is empty for a model that has no detector, or that was stored without them.

        >>> keep = model.score(texts) >= model.thresholds[95]
        """
        return self._info.thresholds

    @property
    def classes(self) -> list[Any]:
        """A classifier's labels, in the order of `predict_proba`'s columns. Others have none."""
        return list(self._info.classes)

    @property
    def multilabel(self) -> bool:
        """Whether it is a classifier that gives a text any number of labels."""
        return is_multilabel(self._info)

    def predict(self, sentences: Sentences, abstain: float | Sequence[float] | None = None) -> Any:
        """The likeliest label of each sentence [n]. A `multilabel` model gives a list for each.

        >>> classifier.predict(["The owl sees two boats at dawn."]).tolist()
        ['morning']
        >>> classifier.predict(["The owl sees two boats at dawn.", ""], abstain=(0.5, 0)).tolist()
        ['morning', None]

        Args:
          abstain: The least probability, or that and the least `familiarity`, which is otherwise
            0.05. A sentence that falls below either, or is blank, gets None.
        """
        classifier, texts = classifier_of(self), as_texts(sentences)
        least = None if abstain is None else Abstention.checked(abstain)
        found = classifier.predict(texts)
        if not (least or classifier.multilabel):
            return classifier.class_array[found.probabilities.argmax(axis=1)]
        classes = classifier.classes
        labels: list[Any] = [[classes[number] for number in some] for some in found.labels()]
        if least:
            reasons = found.reasons_to_abstain(texts, least)
            labels = [None if why else some for some, why in zip(labels, reasons, strict=True)]
        if classifier.multilabel:
            return labels
        return np.array([some and some[0] for some in labels], object)

    def predict_proba(self, sentences: Sentences) -> np.ndarray:
        """float32 [n, classes], the calibrated probability of each of `classes`.

        >>> unsure = classifier.predict_proba(texts).max(axis=1) < 0.7
        """
        return classifier_of(self).predict(as_texts(sentences)).probabilities

    def familiarity(self, sentences: Sentences) -> np.ndarray:
        """float32 [n], the share of held-out rows that look less like a classifier's training rows.

        >>> off_topic = classifier.familiarity(texts) < 0.05
        """
        shares = classifier_of(self, "familiarity").predict(as_texts(sentences)).familiarity
        if shares is None:
            raise no_familiarity()
        return shares

    def explain(self, sentences: Sentences, top_k: int = USUAL_WORDS) -> list[list[Word]]:
        """The words that count most for and against each sentence's likeliest label.

        A word's score is what deleting it takes from that label's log-odds. The highest is first.

        >>> classifier.explain(["The owl sees two boats at dawn."])[0][0].text
        'dawn'
        """
        _check_top_k(top_k)
        return list(explain(classifier_of(self, "explain"), as_texts(sentences), top_k))

    def review(self, sentences: Sentences, labels: Iterable[Any]) -> list[Reviewed]:
        """The rows whose label is probably wrong, and then those most worth labelling next.

        Each kind is in order, the most urgent first. `labels` are as `train` takes them, with None
        for an unlabelled row. It needs the full install.

        >>> labels = ["morning" if "dawn" in text else "other" for text in texts]
        >>> for row in classifier.review(texts, labels):
        ...     print(texts[row.index], row.predicted_label, row.probability, row.reason)
        """
        classifier = classifier_of(self, "review")
        with naming_the_full_install("`review`"):
            review = pkgutil.resolve_name("fakesent_tf.classify.review:review_given")
        with self._predictor.one_job():
            return review(classifier, as_texts(sentences), labels)

    def encode(self, sentences: Sentences, normalize: bool = False) -> np.ndarray:
        """float32 [n, dim]. `normalize` gives each vector unit length.

        A text of more than `max_tokens` tokens gets the mean of its passages' vectors.

        >>> model.encode(["It rained.", "The ship left."]).shape == (2, model.dim)
        True
        """
        vectors = self._predictor.vectors(as_texts(sentences))
        return unit_length(vectors) if normalize else vectors

    def score(self, sentences: Sentences) -> np.ndarray:
        """float32 [n], the probability that each text is undamaged, from all of it.

        >>> real, fake = model.score(["The old owl sees two hills.", "The old owl two hills."])
        >>> bool(real > fake)
        True
        """
        self._check_has("score", "detector", "score")
        return self._predictor.scores(as_texts(sentences))

    def score_words(self, sentences: Sentences) -> list[list[Word]]:
        """Each text's words and punctuation marks, with the probability that each is right.

        It covers the whole text, however long. A model has these scores if it was trained with
        `word_scores`, as a student is by default.

        >>> [words] = fakesent_tf.load("words.keras").score_words(["The owl sees hills two."])
        >>> words[1].text, words[1].start, words[1].end
        ('owl', 4, 7)
        >>> doubtful = [word.text for word in words if word.score < 0.5]
        """
        return score_words(self._predictor.backend, as_texts(sentences))

    def similarity(self, these: Sentences, those: Sentences) -> np.ndarray:
        """The cosines [n, m].

        >>> model.similarity(["An owl."], ["A fox.", "An owl."]).argmax(axis=1)
        array([1])
        """
        return self.encode(these, normalize=True) @ self.encode(those, normalize=True).T

    def search(
        self,
        query: str | bytes | Sentences,
        sentences: Sentences,
        top_k: int = 5,
        *,
        vectors: np.ndarray | PathLike | None = None,
    ) -> Any:
        """The `Hit`s nearest to `query` by cosine, best first. Several queries get a list each.

        The sentences are read as a stream, and blank ones are never found. `vectors` are theirs,
        as `encode` gave or stored them.

        >>> model.search("An owl.", ["A fox.", "An owl."], top_k=1)[0].index
        1
        >>> found = model.search(texts[:2], texts, vectors=model.encode(texts))
        >>> [hits[0].index for hits in found]
        [0, 1]
        """
        _check_top_k(top_k)
        queries = as_texts([query] if isinstance(query, str | bytes) else query)
        with self._predictor.one_job():
            found = nearest(self._predictor, queries, each_text(sentences), top_k, vectors)
        hits = [[Hit(*hit) for hit in some] for some in found]
        return hits[0] if isinstance(query, str | bytes) else hits

    def duplicates(self, sentences: Sentences, threshold: float = NEAR) -> list[list[int]]:
        """Groups of indices. Each has a cosine of at least `threshold` with the first of its group.

        Where two texts share a long passage, such as a banner, the rest must be as near too.

        >>> model.duplicates(["An old owl.", "Two boats.", "an old  owl ."], threshold=0.99)
        [[0, 2]]
        """
        with self._predictor.one_job():
            return duplicate_groups(self._predictor, each_text(sentences), threshold)

    def generate(self, sentences: Sentences) -> list[str]:
        """The likeliest next sentence of each, by greedy decoding.

        >>> [following] = fakesent_tf.load("next.keras").generate(["The ship left."])
        """
        keras_backend(self, "generate")
        self._check_has("generate", "decoder", "generate")
        return self._predictor.run("generate", as_texts(sentences))["texts"].tolist()

    def as_layer(self, trainable: bool = False) -> "keras.Layer":
        """A Keras 3 layer from strings to [batch, dim], on a copy of the weights.

        >>> inputs = keras.Input(shape=(), dtype="string")
        >>> classifier = keras.Model(inputs, keras.layers.Dense(1)(model.as_layer()(inputs)))
        """
        return keras_backend(self, "as_layer").encoder.copy(trainable)

    def save(self, path: PathLike) -> None:
        """Writes one self-contained .keras file, which `load` reads.

        >>> model.save("encoder.keras")
        """
        if self._info.is_combined:
            raise FakesentError("Save the parts of a combined model one by one, or export it.")
        if Path(path).suffix != ".keras":
            raise SettingsError(f"The file's name must end in .keras. Received: {path}.")
        keras_backend(self, "save").networks[0].write(checked_output(path))

    def untrained_twin(self) -> "Model":
        """The same model with the weights that training started from: a control.

        After --init_from, they are those of the model that it named. A student's is its table.

        >>> model.untrained_twin().dim == model.dim
        True
        """
        return Model(keras_backend(self, "untrained_twin").untrained(self.run_dirs))

    def mean_word_vectors(self, sentences: Sentences) -> np.ndarray:
        """The mean of the model's vectors for each sentence's known tokens: a control.

        >>> len(model.mean_word_vectors(["It rained."]))
        1
        """
        backend = keras_backend(self, "mean_word_vectors")
        return whole_vectors(backend, MEAN_WORD_VECTORS, as_texts(sentences))[0]

    def _check_has(self, signature: str, part: str, purpose: str) -> None:
        if signature not in self._info.signatures:
            this = f"a model trained with {self._info.settings[0].objective}"
            if self._info.is_combined:
                this = "a combined model"
            objectives = those_that(lambda row: signature in row.gives)
            raise FakesentError(
                f"`{purpose}` needs a {part}, and {this} has none. "
                f"Use one model trained with --objective={objectives}."
            )


def load(path: ModelPaths, *, precision: str = "float32", dim: int | None = None) -> Model:
    """Opens a run folder, a .keras file, or a light folder, which needs no TensorFlow.

    Several Keras models, as a list or as "a,b", are concatenated.
    `precision="bfloat16"` is faster on hardware that has it, and changes the vectors slightly.
    `dim` keeps only the first numbers of each vector.

    >>> fakesent_tf.load("runs/drop", dim=8).encode(["It rained."]).shape
    (1, 8)
    """
    return _open(path, precision, dim, short_lived=False)


# The rest is internal.


@contextmanager
def loaded_for_one_job(
    path: ModelPaths, precision: str = "float32", dim: int | None = None
) -> Iterator[Model]:
    """As a command needs it: quick to its first result, and with its warnings at the end."""
    model = _open(path, precision, dim, short_lived=True)
    with model._predictor.one_job():
        yield model


def info_of(model: Model) -> ModelInfo:
    return model._info


def classifier_of(model: Model, purpose: str = PREDICT) -> Classifier:
    model._check_has(PREDICT, "classifier", purpose)
    return model._classifier


def fingerprint_of(model: Model) -> str:
    return model._predictor.backend.fingerprint()


def is_light(model: Model) -> bool:
    return not hasattr(model._predictor.backend, "networks")


def keras_backend(model: Model, purpose: str) -> "KerasBackend":
    backend: Any = model._predictor.backend
    if is_light(model):
        raise FakesentError(
            f"`{purpose}` needs the Keras model, and TensorFlow. Load the run folder instead."
        )
    return backend


def _check_top_k(top_k: int) -> None:
    if top_k < 1:
        raise SettingsError(f"--top_k must be at least 1. Received: {top_k}.")


def _open(path: ModelPaths, precision: str, dim: int | None, short_lived: bool) -> Model:
    if precision not in ("float32", "bfloat16"):
        raise SettingsError(f"--precision must be float32 or bfloat16. Received: {precision!r}.")
    if not (paths := split_paths(path)):
        raise SettingsError("Name at least one model to load.")
    if any(map(is_meant_as_light, paths)):
        return _open_light(paths, precision, dim)
    model_files = [read_header(part)[0] for part in paths]  # A fault needn't wait for TensorFlow.
    remedy = "Or name a light model, such as the run folder's light/."
    with naming_the_full_install("A Keras model", remedy):
        from fakesent_tf.nn.keras_backend import KerasBackend

    backend = KerasBackend.read(model_files, precision, dim, short_lived)
    return Model(backend, [run for file in model_files if (run := run_of(file))])


def _open_light(paths: list[Path], precision: str, dim: int | None) -> Model:
    if len(paths) > 1:
        raise SettingsError(
            "Light models can't be combined as they load. Export their run folders together, "
            "with `fakesent export --model=a,b --format=light --export_dir=FOLDER`."
        )
    if precision != "float32":
        raise SettingsError("A light model has one precision. For bfloat16, load its run folder.")
    from fakesent_tf.inference.light_backend import LightBackend

    run = run_of(paths[0])
    return Model(LightBackend.read(paths[0], dim), [run] if run else [])


def _unpickle(
    parts: list[Any], run_dirs: list[Path], precision: str, dim: int | None = None
) -> Model:
    """For the pickles of formats 1 and 2."""
    from fakesent_tf.nn.keras_backend import unpickle

    return Model(unpickle(parts, precision, dim), run_dirs)
