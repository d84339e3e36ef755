"""From a Keras model on TensorFlow to an OpenVINO model with 8-bit weights and activations."""

import io
import logging
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import keras
import nncf
import numpy as np
import openvino
import tensorflow as tf
from nncf.quantization.advanced_parameters import AdvancedSmoothQuantParameters

from ccd.models.int8.fusion import fuse

Batch = Sequence[np.ndarray]

# How much of the activations' outliers moves into the weights. NNCF's 0.95 doubles DINOv2's error.
_SMOOTHING = 0.8


def convert(model: Any, calibration: list[Batch], held_out: list[Batch], target: Path) -> list[list[np.ndarray]]:
    """Writes `target` (.xml) and its weights (.bin). Returns the Keras model's outputs for each held-out batch."""

    def forward(*inputs: Any) -> list[Any]:
        return keras.tree.flatten(model(keras.tree.pack_sequence_as(model.input, inputs), training=False))

    traced = tf.function(forward, autograph=False).get_concrete_function(
        *(tf.TensorSpec(each.shape, each.dtype) for each in model.inputs)
    )
    nncf.set_log_level(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):  # NNCF draws progress bars
        graph = openvino.convert_model(traced)
        # Further results are the handles of TensorFlow's variables.
        graph = openvino.Model(graph.get_results()[: len(model.outputs)], graph.get_parameters())
        fuse(graph)
        names = [each.any_name for each in graph.inputs]
        converted = nncf.quantize(
            graph,
            nncf.Dataset([dict(zip(names, batch, strict=True)) for batch in calibration]),
            subset_size=len(calibration),
            model_type=nncf.ModelType.TRANSFORMER,
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                # Biases that are corrected on synthetic pictures are worse on real ones.
                disable_bias_correction=True,
                overflow_fix=nncf.OverflowFix.DISABLE,
                smooth_quant_alphas=AdvancedSmoothQuantParameters(matmul=_SMOOTHING),
            ),
        )
    openvino.save_model(converted, target, compress_to_fp16=False)
    return [[output.numpy() for output in traced(*map(tf.constant, batch))] for batch in held_out]
