"""A corpus whose texts have labels."""

from collections.abc import Iterator, Sequence
from typing import Any

from fakesent_tf.data.corpus import Corpus, Split
from fakesent_tf.objectives.classify import corpus as tables


class LabelledCorpus(Corpus):
    @staticmethod
    def find_files(names: Sequence[str]) -> list[str]:
        return tables.table_files(names)

    def take(self, **arguments: Any) -> str:
        self._labels = tables.label_values(arguments["labels"])
        return repr(self._labels)

    def split(self) -> Split:
        if self.files:
            rows = tables.labels_of_files(self.config, self.name, self.files)
        else:
            rows = tables.labels_in_memory(self.config, self.items(), self._labels)
        values, options = {"labels": rows.labels}, {"classes": rows.classes}
        return Split(rows.training, rows.validation, values, options)

    def preview(self) -> Iterator[tuple[str, str]]:
        rows = tables.read_files(self.config, self.files)
        return ((row.text, row.label) for row in rows)
