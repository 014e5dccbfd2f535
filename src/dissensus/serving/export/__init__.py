"""A model as an ONNX graph, which predicts without torch."""
