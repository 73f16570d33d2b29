"""The encoders in ONNX operators, for light models."""
