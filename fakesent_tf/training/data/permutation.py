"""Random orders that take no memory."""

import numpy as np
import tensorflow as tf


def shuffled(places: np.ndarray, size: int, key: np.ndarray) -> np.ndarray:
    """Part of a random permutation of `size` numbers, without making the whole."""
    if size <= 2**16:  # The cipher below has no smaller block, and is slow far under it.
        return np.random.default_rng(key).permutation(size)[places]
    seed = np.random.SeedSequence(key).generate_state(3).astype(np.int64)
    return tf.raw_ops.RandomIndexShuffle(
        index=places, seed=seed, max_index=np.int64(size - 1), rounds=16
    ).numpy()
