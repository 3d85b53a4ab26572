"""Gradient descent steps compiled to TensorFlow graphs, and the learning rate schedule."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import keras
import tensorflow as tf

WARMUP_FRACTION = 0.1  # of all steps


def create_cosine_schedule(peak_rate: float, step_count: int) -> Any:
    """Return a learning rate that rises to `peak_rate`, then decays to 0 at `step_count`."""
    warmup_steps = math.ceil(step_count * WARMUP_FRACTION)
    return keras.optimizers.schedules.CosineDecay(
        0.0, max(step_count - warmup_steps, 1), warmup_target=peak_rate, warmup_steps=warmup_steps
    )


def create_train_step(
    network: Any, compute_loss: Callable[..., Any], optimizer: Any, example_batch: Iterable[Any]
) -> Any:
    """Return a function that takes a batch's arrays, updates `network` once and returns the loss.

    `example_batch` gives the shapes and types of the arrays that `compute_loss` takes.
    """
    weights = network.trainable_variables
    # Keras' Muon takes only matrices, so it updates a flattened copy of each convolution kernel.
    optimized_weights = [
        keras.Variable(_flatten_to_matrix(weight.value)) if weight.ndim > 2 else weight
        for weight in weights
    ]
    optimizer.build(optimized_weights)

    def train_step(*arrays: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = compute_loss(*arrays)
        gradients = [_flatten_to_matrix(gradient) for gradient in tape.gradient(loss, weights)]
        optimizer.apply(gradients, optimized_weights)
        for weight, optimized_weight in zip(weights, optimized_weights, strict=True):
            if optimized_weight is not weight:
                weight.assign(tf.reshape(optimized_weight, weight.shape))
        return loss

    return trace_function(train_step, example_batch)


def trace_function(function: Callable[..., Any], example_batch: Iterable[Any]) -> Any:
    """Compile `function` for arrays like those of `example_batch`, with any batch size."""
    signature = [tf.TensorSpec((None, *array.shape[1:]), array.dtype) for array in example_batch]
    return tf.function(function, signature, autograph=False)


def _flatten_to_matrix(tensor: Any) -> Any:
    return tf.reshape(tensor, (-1, tensor.shape[-1])) if len(tensor.shape) > 2 else tensor
