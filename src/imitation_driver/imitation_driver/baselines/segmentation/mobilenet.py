"""The bundled floor network: MobileNetV3-Small with a feature pyramid, on any Keras backend."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray

ENCODER_PREFIX = "encoder."  # of the layers' names, which continue as in timm's model
NORMALIZATION_KEYS = ("weight", "bias", "running_mean", "running_var")  # in Keras' order
CONTEXT_SIZE = 96  # channels
DECODER_CHANNEL_COUNTS = (48, 24, 8)  # at strides 16, 8 and 4


class Bottleneck(NamedTuple):
    name: str
    kernel_size: int
    expanded_count: int  # channels, as are the next two
    squeezed_count: int  # 0 omits the squeeze-and-excitation
    output_count: int
    stride: int
    activation: str


# The encoder's last bottleneck is left out, for speed.
BOTTLENECKS = (
    Bottleneck("blocks.1.0", 3, 72, 0, 24, 2, "relu"),
    Bottleneck("blocks.1.1", 3, 88, 0, 24, 1, "relu"),
    Bottleneck("blocks.2.0", 5, 96, 24, 40, 2, "hard_swish"),
    Bottleneck("blocks.2.1", 5, 240, 64, 40, 1, "hard_swish"),
    Bottleneck("blocks.2.2", 5, 240, 64, 40, 1, "hard_swish"),
    Bottleneck("blocks.3.0", 5, 120, 32, 48, 1, "hard_swish"),
    Bottleneck("blocks.3.1", 5, 144, 40, 48, 1, "hard_swish"),
    Bottleneck("blocks.4.0", 5, 288, 72, 96, 2, "hard_swish"),
    Bottleneck("blocks.4.1", 5, 576, 144, 96, 1, "hard_swish"),
)


def create_network(input_shape: tuple[int, int, int]) -> Any:
    """Return a model from a standardized BGR image to floor logits and camera geometry.

    The logits have half the image's width and height. CameraGeometry.decode reads the geometry.
    """
    image = keras.Input(input_shape, name="image")
    features = _convolve(image, 16, 3, 2, "hard_swish", ("conv_stem", "bn1"))
    features = _convolve(features, None, 3, 2, "relu", ("blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    features = _excite_channels(features, 8, "blocks.0.0")
    features = _convolve(features, 16, 1, 1, None, ("blocks.0.0.conv_pw", "blocks.0.0.bn2"))
    skips = []
    for bottleneck in BOTTLENECKS:
        if bottleneck.stride == 2:
            skips.append(features)
        features = _apply_bottleneck(features, bottleneck)

    flattened = layers.Flatten()(_convolve(features, 32))
    context = layers.Dense(CONTEXT_SIZE, activation="relu")(flattened)
    context_bias = layers.Reshape((1, 1, CONTEXT_SIZE))(layers.Dense(CONTEXT_SIZE)(context))
    features = _convolve(features, CONTEXT_SIZE) + context_bias
    for skip, channel_count in zip(reversed(skips), DECODER_CHANNEL_COUNTS, strict=True):
        upsampled = layers.UpSampling2D(interpolation="bilinear")(features)
        features = upsampled + _convolve(skip, features.shape[-1], activation=None)
        features = _convolve(_convolve(features, None, 3), channel_count)
    logits = layers.UpSampling2D(interpolation="bilinear")(layers.Conv2D(1, 1)(features))
    return keras.Model([image], [logits, layers.Dense(2, kernel_initializer="zeros")(context)])


def load_encoder_weights(network: Any, tensors: Mapping[str, NDArray[Any]]) -> None:
    """Set the encoder of `network` from the PyTorch `tensors` of timm's mobilenetv3_small_100."""
    for layer in network.layers:
        if not layer.name.startswith(ENCODER_PREFIX):
            continue
        name = layer.name.removeprefix(ENCODER_PREFIX)
        if isinstance(layer, layers.BatchNormalization):
            weights = [tensors[f"{name}.{key}"] for key in NORMALIZATION_KEYS]
        elif isinstance(layer, layers.DepthwiseConv2D):
            weights = [tensors[f"{name}.weight"].transpose(2, 3, 0, 1)]
        else:
            kernel = tensors[f"{name}.weight"].transpose(2, 3, 1, 0)
            weights = [kernel[:, :, ::-1] if name == "conv_stem" else kernel]  # RGB to BGR
            weights += [tensors[f"{name}.bias"]] if layer.use_bias else []
        layer.set_weights([np.asarray(array, np.float32) for array in weights])


def _apply_bottleneck(features: Any, bottleneck: Bottleneck) -> Any:
    name, kernel_size, expanded_count, squeezed_count, output_count, stride, activation = bottleneck
    names = [
        (f"{name}.conv_{kind}", f"{name}.bn{n}") for n, kind in enumerate(("pw", "dw", "pwl"), 1)
    ]
    branch = _convolve(features, expanded_count, 1, 1, activation, names[0])
    branch = _convolve(branch, None, kernel_size, stride, activation, names[1])
    if squeezed_count:
        branch = _excite_channels(branch, squeezed_count, name)
    branch = _convolve(branch, output_count, 1, 1, None, names[2])
    return features + branch if branch.shape == features.shape else branch


def _excite_channels(features: Any, squeezed_count: int, name: str) -> Any:
    prefix = f"{ENCODER_PREFIX}{name}.se.conv_"
    means = layers.GlobalAveragePooling2D(keepdims=True)(features)
    squeezed = layers.Conv2D(squeezed_count, 1, activation="relu", name=prefix + "reduce")(means)
    expand = layers.Conv2D(features.shape[-1], 1, activation="hard_sigmoid", name=prefix + "expand")
    return features * expand(squeezed)


def _convolve(
    features: Any,
    channel_count: int | None,
    kernel_size: int = 1,
    stride: int = 1,
    activation: str | None = "relu",
    names: tuple[str, str] | None = None,
) -> Any:
    """Apply a convolution, which is depthwise if `channel_count` is None, and normalization.

    `names` are those of both layers in the pretrained encoder, or None in the decoder.
    """
    layer_names = [ENCODER_PREFIX + name for name in names] if names else [None, None]
    options = {"padding": "same", "use_bias": False, "name": layer_names[0]}
    if channel_count is None:
        features = layers.DepthwiseConv2D(kernel_size, stride, **options)(features)
    else:
        features = layers.Conv2D(channel_count, kernel_size, stride, **options)(features)
    features = layers.BatchNormalization(momentum=0.95, epsilon=1e-5, name=layer_names[1])(features)
    return layers.Activation(activation)(features) if activation else features
