"""The servers of SavedModels, light models and indexes, the launcher of TF-Serving, and the client.

They need only an export, and never the model that made it.
"""
