"""What all networks share: their precision, how they are compiled, and the loss."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
from keras import ops

from ccd.models.networks import DEVICE
from ccd.models.settings import OptimizerConfig

BACKEND = keras.backend.backend()


@contextmanager
def precision(floats: str, frozen: bool = False) -> Iterator[None]:
    """Layers made in the block compute in "bfloat16", "float16" or "float32"."""
    policy = "float32" if floats == "float32" else f"mixed_{floats}"
    # Weights that never change can be bfloat16 themselves. float16 has too little range for that.
    keras.config.set_dtype_policy("bfloat16" if frozen and policy == "mixed_bfloat16" else policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy("float32")


def set_seed(seed: int) -> None:
    keras.utils.set_random_seed(seed)


def should_compile(gains_on_cpu: bool) -> bool:
    """On a CPU, XLA speeds up dense heads and frozen transformers, and slows convolutions and deep backward passes.

    PyTorch's compiler would need a C++ toolchain.
    """
    return BACKEND == "jax" or (BACKEND == "tensorflow" and (DEVICE.is_gpu or gains_on_cpu))


def prepare(model: Any, settings: OptimizerConfig, loss: Callable[[Any, Any], Any], gains_on_cpu: bool) -> Any:
    if settings.optimiser == "sgd":
        optimiser = keras.optimizers.SGD(settings.rate, momentum=settings.momentum)
    else:
        optimiser = keras.optimizers.Adam(settings.rate, settings.momentum, amsgrad=settings.optimiser == "amsgrad")
    model.compile(optimiser, loss, jit_compile=should_compile(gains_on_cpu))
    model.optimizer.build(model.trainable_variables)
    return model


def cross_entropy(targets: Any, logits: Any) -> Any:
    """Summed over concepts. A target of −1 is unknown and costs nothing."""
    return _known_sum(targets, ops.relu(logits) - targets * logits + ops.log1p(ops.exp(-ops.abs(logits))))


def squared_hinge(targets: Any, margins: Any) -> Any:
    return _known_sum(targets, ops.square(ops.relu(1 - (2 * targets - 1) * margins)))


def _known_sum(targets: Any, losses: Any) -> Any:
    return ops.sum(losses * ops.cast(targets >= 0, losses.dtype), axis=-1)


def output_layer(biases: np.ndarray, l2: float = 0) -> Any:
    """It starts as the best constant answer, so that no epoch is spent on learning how rare concepts are."""
    return keras.layers.Dense(
        len(biases),
        kernel_initializer="zeros",
        bias_initializer=lambda shape, dtype: ops.convert_to_tensor(biases, dtype),
        kernel_regularizer=keras.regularizers.L2(l2 / 2) if l2 else None,
        dtype="float32",
    )


def multiply_on_device(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.array(ops.convert_to_numpy(ops.matmul(ops.convert_to_tensor(left), ops.convert_to_tensor(right))))
