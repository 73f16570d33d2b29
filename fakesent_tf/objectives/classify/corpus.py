"""A corpus whose texts have labels."""

from collections.abc import Iterator, Sequence
from typing import Any

from fakesent_tf.data.corpus import Corpus, Split
from fakesent_tf.objectives.classify import rows


class LabelledCorpus(Corpus):
    @staticmethod
    def find_files(names: Sequence[str]) -> list[str]:
        return rows.table_files(names)

    def take(self, **arguments: Any) -> str:
        self._labels = rows.label_values(arguments["labels"])
        return repr(self._labels)

    def split(self) -> Split:
        if self.files:
            labelled = rows.labels_of_files(self.config, self.name, self.files)
        else:
            labelled = rows.labels_in_memory(self.config, self.items(), self._labels)
        values, options = {"labels": labelled.labels}, {"classes": labelled.classes}
        return Split(labelled.training, labelled.validation, values, options)

    def preview(self) -> Iterator[tuple[str, str]]:
        return ((row.text, row.label) for row in rows.read_files(self.config, self.files))
