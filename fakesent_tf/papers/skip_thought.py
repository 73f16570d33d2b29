"""The skip-thought family: decode a sentence's neighbours from its vector."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.core.settings import Config, ObjectiveOptions
from fakesent_tf.core.special_tokens import END, START
from fakesent_tf.inference.backend import Outputs
from fakesent_tf.nn import recurrent
from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.objective import Batch, Measures, Objective, Signature, unpadded
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.text.ragged import between
from fakesent_tf.nn.text.tokenizer import Tokens, detokenize
from fakesent_tf.nn.weights import copy_rows, copy_weights
from fakesent_tf.papers.decoder import ConditionalGru
from fakesent_tf.papers.softmax import TokenSoftmax, choose_classes


class SkipThought(Objective):
    """`skip_thought` has a decoder for each target; `neighbor` and `next` have one in all.

    They are one class, since Keras stores weights under the name of the class.
    """

    validation_size = 1_000  # The full softmax is slow, and its logits are large.
    validation_batch_size = 16

    def __init__(self, config: Config, encoder: SentenceEncoder, classes: int) -> None:
        super().__init__(config, encoder)
        self.offsets = (0, *_targets(config))
        self._longest = config.training_tokens
        self._samples = config.softmax_samples if config.softmax_samples < classes else 0
        count = len(self.offsets) - 1 if config.objective == "skip_thought" else 1
        sizes = encoder.embedding.size, encoder.state_size
        self.decoders = [ConditionalGru(*sizes, config.gru) for _ in range(count)]
        self.softmax = TokenSoftmax(classes, encoder.state_size)

    @staticmethod
    def options(config: ObjectiveOptions, token_counts: np.ndarray) -> dict[str, Any]:
        return {"classes": len(choose_classes(token_counts, config.decoder_words))}

    def adapt(self, token_counts: np.ndarray) -> None:
        self.softmax.tokens.assign(choose_classes(token_counts, self.softmax.classes - 2))

    def keep(self, source: Objective, tokens: np.ndarray, source_tokens: np.ndarray) -> bool:
        if not isinstance(source, SkipThought):
            return False
        for number, decoder in enumerate(self.decoders):
            copy_weights(source.decoders[min(number, len(source.decoders) - 1)], decoder)
        old, new = source.softmax, self.softmax
        old_classes, new_classes = source_tokens[old.tokens.numpy()], tokens[new.tokens.numpy()]
        copy_rows(old.kernel, old_classes, new.kernel, new_classes)
        copy_rows(old.bias, old_classes, new.bias, new_classes)
        return True

    def initialize(self, random: np.random.Generator) -> None:
        for layer in self.recurrent_layers():
            recurrent.initialize(layer, random)
        self.softmax.initialize(random)

    def recurrent_layers(self) -> list[keras.Layer]:
        return [decoder.rnn for decoder in self.decoders]

    def measure(
        self, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
    ) -> Measures:
        def sampled(states: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
            return self.softmax.sampled_losses(states, targets, self._samples, batch.seed)

        vectors = encoder.encode_tokens(unpadded(batch.ids[:, 0]), engine)
        losses = sampled if training and self._samples else self.softmax.losses
        total, tokens = self._decode(encoder, batch, vectors, losses, engine)
        # As in the paper, the loss is a sum over a source sentence's targets and their tokens.
        sources = tf.reduce_sum(tf.cast(batch.present[:, 0], tf.float32))
        return {"loss": (total, sources), "log_perplexity": (total, tokens)}

    def controls(self, encoder: SentenceEncoder, batch: Batch, engine: Engine) -> Measures:
        """Feeds each decoder the vector of another sentence of the batch."""
        vectors = encoder.encode_tokens(unpadded(batch.ids[:, 0]), engine)
        count = tf.math.count_nonzero(batch.present[:, 0], dtype=tf.int32)
        others = (tf.range(tf.shape(vectors)[0]) + count // 2) % tf.maximum(count, 1)
        strangers = tf.gather(vectors, others)
        total = self._decode(encoder, batch, strangers, self.softmax.losses, engine)
        return {"log_perplexity_from_other_sentences": total}

    def signatures(self) -> dict[str, Signature]:
        return {"generate": Signature(self._generate, None, _readable)}

    def _generate(
        self, encoder: SentenceEncoder, tokens: Tokens, engine: Engine
    ) -> dict[str, tf.Tensor]:
        """The likeliest next tokens, chosen step by step, with spaces between them [batch]."""
        vectors = encoder.encode_tokens(tokens.ids, engine)
        ids = self.decoders[0].greedy(
            encoder.embedding, vectors, self.softmax.likeliest, self._longest
        )
        # Without a type, NumPy would first pad every token to the longest.
        vocabulary = tf.constant(encoder.tokens.split("\n"), tf.string)
        pieces = tf.gather(vocabulary, tf.ragged.boolean_mask(ids, ids != END))
        return {"tokens": tf.strings.reduce_join(pieces, axis=1, separator=" ")}

    def _decode(
        self,
        encoder: SentenceEncoder,
        batch: Batch,
        vectors: tf.Tensor,
        losses: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
        engine: Engine,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The summed loss of the targets that are present, and the number of their tokens."""
        share = (len(self.offsets) - 1) // len(self.decoders)
        contexts = tf.repeat(vectors, share, axis=0)
        states, targets = [], []
        for number, decoder in enumerate(self.decoders):
            roles = slice(1 + number * share, 1 + (number + 1) * share)
            rows = unpadded(batch.ids[:, roles])
            inputs, wanted = between(START, rows, None), between(None, rows, END)
            real = tf.gather(tf.reshape(batch.present[:, roles], [-1]), wanted.value_rowids())
            states.append(decoder.states(encoder.embedding, inputs, contexts, engine)[real])
            targets.append(wanted.values[real])
        values = losses(tf.concat(states, axis=0), tf.concat(targets, axis=0))
        return tf.reduce_sum(values), tf.cast(tf.size(values), tf.float32)


def _targets(config: Config) -> tuple[int, ...]:
    """Where the sentences to decode lie. The next one comes first."""
    if config.objective == "next":
        return (1,)
    around = [side * distance for distance in range(1, config.window + 1) for side in (1, -1)]
    return (*around, 0) if config.autoencoder else tuple(around)


def _readable(outputs: Outputs) -> Outputs:
    return {"texts": np.array([detokenize([row.decode()]) for row in outputs["tokens"]], object)}
