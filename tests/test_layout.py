"""Using a model needs no TensorFlow. `make lint` checks the direction of all the imports."""

from samples import output_of, python


def test_importing_the_model_loads_no_heavy_library():
    script = "import sys, fakesent_tf.inference, fakesent_tf.model; print(*sys.modules)"
    loaded = set(output_of(python("-c", script)).split())
    assert "fakesent_tf.inference.nearest" in loaded
    assert not loaded & {"tensorflow", "keras", "sklearn", "scipy"}
