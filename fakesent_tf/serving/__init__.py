"""The gRPC client, the launcher of TF-Serving, and a development server that imitates it.

They need only an export, and never the model that made it.
"""
