"""The light export: an ONNX graph and its tokenizers."""
