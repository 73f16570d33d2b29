"""Fine-tunes an export inside a tf_keras classifier, through TF Hub.

Usage: python finetune_hub.py runs/drop/export/1   (or the URL of its .tar.gz)
"""

import sys

import tensorflow as tf
import tensorflow_hub as hub
import tf_keras

if len(sys.argv) != 2:
    sys.exit(__doc__)

sentences = tf.constant(["It was a good day.", "We are happy.", "It was a bad day.", "We are sad."])
labels = tf.constant([1.0, 1.0, 0.0, 0.0])

encoder = hub.KerasLayer(sys.argv[1], input_shape=[], dtype=tf.string, trainable=True)
model = tf_keras.Sequential([encoder, tf_keras.layers.Dense(1, activation="sigmoid")])
model.compile(optimizer="adam", loss="binary_crossentropy")
losses = model.fit(sentences, labels, epochs=5, verbose=0).history["loss"]

print("Vectors:", encoder(sentences).shape)
print(f"Loss: {losses[0]:.4f} -> {losses[-1]:.4f}")
