"""The network, and starting it from another model. Internal."""
