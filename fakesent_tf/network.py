"""Pickles of a Keras model that was loaded from a format 1 `model.keras` name this module."""

from fakesent_tf.modeling.network import Network

__all__ = ["Network"]
