"""The layers' twins in standard ONNX operators, of which a light model is built."""
