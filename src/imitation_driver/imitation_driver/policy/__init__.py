"""Policy inference and the model file. Imports no dataset or training code, and no TensorFlow."""
