import pytest

from fakesent_tf.nn.keras_backend import KerasBackend


@pytest.fixture
def untraced(monkeypatch):
    """Saves tracing a graph for each column of a report, which sees its few texts once."""
    monkeypatch.setattr(KerasBackend, "_is_worth_tracing", lambda _, texts: False)
