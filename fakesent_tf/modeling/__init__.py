"""The Keras network, running it as a backend, and starting it from another model. Internal."""
