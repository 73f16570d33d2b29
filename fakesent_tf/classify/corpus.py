"""A corpus whose texts have labels."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from fakesent_tf.classify import rows
from fakesent_tf.classify.given_labels import label_values
from fakesent_tf.training.data.corpus import Corpus, Split


class LabelledCorpus(Corpus):
    @staticmethod
    def find_files(names: Sequence[str]) -> list[str]:
        return rows.table_files(names)

    def take(self, **arguments: Any) -> str:
        self._labels = label_values(arguments["labels"], self.config.label_separator)
        return repr(self._labels)

    def split(self) -> Split:
        if self.files:
            labelled = rows.labels_of_files(self.config, self.name, self.files)
        else:
            labelled = rows.labels_in_memory(self.config, self.items(), self._labels)
        options = {"classes": labelled.classes, "multilabel": labelled.labels.ndim == 2}
        options["centres"] = 1  # Preparation sets the number, as it does the n-grams'.
        return Split(labelled.training, labelled.validation, {"labels": labelled.labels}, options)

    def preview(self) -> Iterator[tuple[str, str]]:
        for row in rows.read_files(self.config, self.files):
            labels = row.label if row.labels is None else json.dumps(row.labels, ensure_ascii=False)
            yield row.text, labels
