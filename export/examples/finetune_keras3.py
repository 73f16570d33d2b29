"""Fine-tunes an export inside a Keras 3 classifier, without the fakesent_tf package.

Usage: python finetune_keras3.py runs/drop/export/1
"""

import sys

import keras
import tensorflow as tf

if len(sys.argv) != 2:
    sys.exit(__doc__)

sentences = tf.constant(["It was a good day.", "We are happy.", "It was a bad day.", "We are sad."])
labels = tf.constant([1.0, 1.0, 0.0, 0.0])

encoder = keras.layers.TFSMLayer(sys.argv[1], call_endpoint="serve")
inputs = keras.Input(shape=(), dtype="string")
model = keras.Model(inputs, keras.layers.Dense(1, activation="sigmoid")(encoder(inputs)))
# XLA can't compile string ops.
model.compile(optimizer="adam", loss="binary_crossentropy", jit_compile=False)
losses = model.fit(sentences, labels, epochs=5, verbose=0).history["loss"]

print("Vectors:", encoder(sentences).shape)
print(f"Loss: {losses[0]:.4f} -> {losses[-1]:.4f}")
