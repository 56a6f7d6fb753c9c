"""Networks as ONNX graphs, assembled from the config and the weights that `transformers` loads."""
