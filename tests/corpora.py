"""Prepared corpora, with their batches read back as text."""

import dataclasses
import itertools
from types import SimpleNamespace

from samples import write_lines

from fakesent_tf.core.presets import resolve
from fakesent_tf.nn.network import read_network
from fakesent_tf.training.batches import training_batches, validation_batches
from fakesent_tf.training.data import pipeline
from fakesent_tf.training.data.corpus import corpus_in_files
from fakesent_tf.training.data.prepared import Prepared
from fakesent_tf.training.initial_network import write_initial_network
from fakesent_tf.training.preparation import Preparation
from fakesent_tf.training.prepared_folder import read_statistics


class PreparedFolder:
    def __init__(self, folder):
        self.data, self.network = Prepared.open(folder), read_network(folder / "initial.keras")
        size = self.network.settings.batch_size
        self.per_epoch = pipeline.steps_per_epoch(self.data.training, size)

    def examples(self, batches):
        tokens = self.network.encoder.tokens.split("\n")
        return [
            [" ".join(tokens[token] for token in row if token) for row in example]
            for batch in batches
            for example in batch.ids.numpy()
        ]

    def epoch(self, number=0):
        batches = training_batches(self.network, self.data, number * self.per_epoch)
        return self.examples(itertools.islice(batches, self.per_epoch))

    def validation(self):
        return self.examples(validation_batches(self.network, self.data))


class Corpus(PreparedFolder):
    """Prepares `lines`."""

    def __init__(self, folder, lines, **settings):
        config = resolve({"word_vectors": "none", "hidden_size": 2, "batch_size": 16} | settings)
        path = write_lines(folder / "corpus.txt", lines)
        corpus = corpus_in_files(dataclasses.replace(config, corpus=(str(path),)))
        statistics = read_statistics(corpus, None, config, folder, keep_texts=False)
        preparation = Preparation(SimpleNamespace(config=config, may_choose=lambda _: False))
        self.report = write_initial_network(config, preparation, statistics, folder)["corpus"]
        super().__init__(folder)
