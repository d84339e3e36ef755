"""From decoded images to rows of the patch cache."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from PIL import Image

from ccd.base.errors import UserError
from ccd.base.parallel import map_ahead
from ccd.base.progress import Progress
from ccd.models.device import start_keras
from ccd.models.findings.patches import PATCHES, Patches, centres, cut_patches
from ccd.models.findings.rows import VERSION, Projection, pack
from ccd.models.preprocessing import is_dinov2
from ccd.models.quantisation import quantised
from ccd.models.synthetic import synthetic_pictures
from ccd.models.weights import CONFIG, Weights

# Images enough to fit a projection.
SAMPLE_SIZE = 48
# DINOv2 was trained with this many positions along a side.
_TABLE_SIDE = 37
_CALIBRATION_PICTURES, _CALIBRATION_SIDE = 12, 336


@dataclass(frozen=True)
class PatchEncoder:
    """Several threads may use it at once. `arithmetic` is "int8" or "float32"; `side` is a patch's, in pixels."""

    network: Callable[..., np.ndarray]
    side: int
    arithmetic: str

    @classmethod
    def load(cls, weights: Weights, progress: Progress, int8: bool) -> Self:
        """Runs the Keras model as it is, unless `int8` is asked for and the model suits it."""
        config = weights.read(CONFIG)
        if not is_dinov2(weights):
            raise UserError(f"The findings detector needs a DINOv2 model, and {weights.place} holds another kind.")
        side = config.get("config", config)["patch_size"]

        def build() -> Any:
            start_keras()
            from ccd.models.findings.network import patch_network

            return patch_network(weights, side, _TABLE_SIDE, PATCHES)

        def samples() -> Iterator[list[np.ndarray]]:
            for pixels in synthetic_pictures(_CALIBRATION_PICTURES, _CALIBRATION_SIDE):
                yield network_inputs(cut_patches(Image.fromarray(pixels), side))

        key = {"kind": "patches", "backbone": weights.digest, "version": VERSION}
        if int8 and (converted := quantised(key, build, samples, progress)):
            return cls(converted, side, "int8")
        model, turn = build(), threading.Lock()

        def run(*inputs: np.ndarray) -> np.ndarray:
            with turn:
                return model.predict_on_batch(list(inputs))

        return cls(run, side, "float32")

    def fit_projection(self, pictures: Sequence[Image.Image]) -> Projection:
        """Uses no labels, and at most the first SAMPLE_SIZE pictures."""
        encoded = map_ahead(self._encode, pictures[:SAMPLE_SIZE])
        return Projection.fit(np.concatenate([tokens[:, ::2].reshape(-1, tokens.shape[-1]) for _, tokens in encoded]))

    def rows(self, pictures: Sequence[Image.Image], projection: Projection) -> np.ndarray:
        """Returns int8 of shape (pictures, ROW_BYTES)."""
        encoded = map(self._encode, pictures)
        return np.stack([pack(projection(tokens), patches.cells, patches.grid) for patches, tokens in encoded])

    def _encode(self, picture: Image.Image) -> tuple[Patches, np.ndarray]:
        patches = cut_patches(picture, self.side)
        return patches, self.network(*network_inputs(patches))


def network_inputs(patches: Patches) -> list[np.ndarray]:
    """Returns the inputs of `patch_network`, with the views as its batch. Positions are interpolated bilinearly."""
    places = centres(patches.cells, patches.grid)
    places[1, :, 1] = 1 - places[1, :, 1]
    places = np.clip(places * _TABLE_SIDE - 0.5, 0, _TABLE_SIDE - 1.001)[:, :, None]
    corners = np.floor(places) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    entries = corners[..., 0] * _TABLE_SIDE + corners[..., 1]
    shares = (1 - np.abs(places - corners)).prod(axis=-1)
    return [np.ascontiguousarray(patches.pixels), entries.astype(np.int32), shares.astype(np.float32)]
