"""From a training run to a bundle, and from a bundle to TensorRT engines."""
