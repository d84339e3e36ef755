"""DINOv2 on loose patches, each of which brings its own place in the image."""

from typing import Any

import keras
from keras import ops

from ccd.models.networks.backbones import load_backbone
from ccd.models.weights import Weights

# Which blocks are read, as shares of the depth. Middle blocks place a finding, and late ones tell what it is.
_DEPTHS = (3 / 6, 4 / 6, 5 / 6, 1)


def patch_network(weights: Weights, side: int, table_side: int, count: int) -> Any:
    """Returns a model that gives the normalised tokens of several blocks, side by side: (batch, count, width).

    Its inputs are uint8 pixels (batch, count, side, side, 3), and for each patch four entries in a square table of
    position embeddings with the weights that mix them, both (batch, count, 4).
    """
    backbone, preprocessing = load_backbone(weights, side * table_side)
    embeddings = backbone.embeddings
    table = ops.convert_to_numpy(embeddings.interpolated_position_embeddings)[0]
    leading = [ops.convert_to_numpy(embeddings.cls_token) + table[0]]
    if backbone.num_register_tokens:
        leading.append(ops.convert_to_numpy(embeddings.register_tokens))

    pixels = keras.Input((count, side, side, 3), dtype="uint8")
    entries, shares = keras.Input((count, 4), dtype="int32"), keras.Input((count, 4))
    column = preprocessing(ops.reshape(pixels, (-1, count * side, side, 3)))
    tokens = ops.reshape(embeddings.patch_embeddings.projection(column), (-1, count, backbone.hidden_dim))
    positions = keras.layers.Embedding(len(table) - 1, backbone.hidden_dim, weights=[table[1:]])(entries)
    tokens = tokens + ops.sum(positions * ops.expand_dims(shares, -1), axis=2)
    one_per_image = ops.zeros_like(tokens[:, :1])
    tokens = ops.concatenate([*(one_per_image + each for each in leading), tokens], axis=1)

    read = {max(1, round(depth * backbone.num_layers)) for depth in _DEPTHS}
    normalise = keras.layers.LayerNormalization(epsilon=1e-6)
    outputs = []
    for number, block in enumerate(backbone.encoder.layers, 1):
        tokens = block(tokens)
        if number in read:
            outputs.append(normalise(tokens[:, -count:]))
    return keras.Model([pixels, entries, shares], ops.concatenate(outputs, axis=-1))
