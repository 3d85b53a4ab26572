"""The floor segmentation network: its annotations, training, file format and inference."""
