"""A corpus whose texts have labels."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fakesent_tf.classify import rows
from fakesent_tf.classify.default_corpus import speeches_by_era
from fakesent_tf.classify.given_labels import Labels, as_examples, label_values
from fakesent_tf.classify.split import Labelled, divide
from fakesent_tf.core.errors import SettingsError
from fakesent_tf.tables.labels import Example, check_classes
from fakesent_tf.tables.reading import corpus_files
from fakesent_tf.training.data.corpus import Corpus


class LabelledTable(NamedTuple):
    examples: list[Example]
    text_column: str | None  # None if the input has no named columns.
    given: dict[str, Any]  # A program's own value for each label, such as 1 for "1".

    def divided(self, name: str, seed: int, earlier: Sequence[Example] = ()) -> Labelled:
        """For training on the table's own labels. `name` is what messages call the table."""
        check_classes(name, [*self.examples, *earlier])
        labelled = divide(self.examples, seed, earlier)
        return labelled._replace(classes=[self.given.get(x, x) for x in labelled.classes])


class LabelledCorpus(Corpus):
    _labels: list[Labels] | None = None

    @staticmethod
    def find_files(names: Sequence[str]) -> list[str]:
        return corpus_files(names)

    def take(self, **arguments: Any) -> str:
        if "labels" in arguments:
            self._labels = label_values(arguments["labels"], self.config.label_separator)
        return repr(self._labels)

    def table(self, needs_labels: bool) -> LabelledTable:
        if not self.config.corpus:
            return LabelledTable(speeches_by_era(), None, {})
        if self.files:
            found = rows.examples_of_files(self.config, self.name, self.files, needs_labels)
            return LabelledTable(*found, {})
        if needs_labels and self._labels is None:
            raise SettingsError(
                "A classifier needs labels=, with one for each of sentences=. Or name a teacher= "
                "that labels them: a classifier, or a function together with classes=."
            )
        examples = rows.examples_in_memory(self.config, self.items(), self._labels)
        labels = self._labels or []
        return LabelledTable(examples, None, as_examples([""] * len(labels), labels)[1])

    def preview(self) -> Iterator[tuple[str, str]]:
        found = (
            rows.read_files(self.config, self.files) if self.config.corpus else speeches_by_era()
        )
        for row in found:
            labels = row.label if row.labels is None else json.dumps(row.labels, ensure_ascii=False)
            yield row.text, labels
