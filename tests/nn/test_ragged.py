"""The short ways with ragged rows give what TensorFlow's own do."""

import pytest
import tensorflow as tf

from fakesent_tf.nn.text.ragged import leading, owners


@pytest.mark.parametrize("splits", [tf.int32, tf.int64])
@pytest.mark.parametrize("lengths", [[0], [3], [0, 0, 2, 0, 5, 1, 0]])
def test_owners_and_leading_values(lengths, splits):
    rows = tf.RaggedTensor.from_row_lengths(tf.range(sum(lengths)), tf.constant(lengths, splits))
    assert owners(rows).numpy().tolist() == rows.value_rowids().numpy().tolist()
    assert leading(2, rows).to_list() == [row[:2] for row in rows.to_list()]
