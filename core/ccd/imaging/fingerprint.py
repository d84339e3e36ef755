"""Recognising a picture after its header was edited, or it was saved again in another format or size."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ccd.base.blocks import in_blocks

FINGERPRINT_BYTES = 32
_SIDE, _WAVES = 32, 16
_COSINES = np.cos(np.pi * np.outer(np.arange(1, _WAVES + 1), np.arange(_SIDE) + 0.5) / _SIDE).astype(np.float32)
# Of 256. Unrelated pictures differ in about half.
_MOST_DIFFERING_BITS = 40


def fingerprint(picture: Image.Image) -> bytes:
    """The signs of the picture's 256 coarsest cosine waves. The picture cannot be rebuilt from them."""
    small = np.asarray(picture.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX), np.float32)
    return np.packbits(_COSINES @ (small - small.mean()) @ _COSINES.T > 0).tobytes()


def stack_fingerprints(fingerprints: Sequence[bytes | None]) -> np.ndarray:
    """Returns uint8 of shape (images, FINGERPRINT_BYTES). A missing one is all zeros, and matches nothing."""
    data = b"".join(each or bytes(FINGERPRINT_BYTES) for each in fingerprints)
    return np.frombuffer(data, np.uint8).reshape(-1, FINGERPRINT_BYTES)


def are_alike(first: bytes, second: bytes) -> bool:
    return (int.from_bytes(first) ^ int.from_bytes(second)).bit_count() <= _MOST_DIFFERING_BITS


def found_among(fingerprints: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each row of `fingerprints`, whether a row of `known` is of the same picture."""

    def signs(rows: np.ndarray) -> np.ndarray:
        return (2 * np.unpackbits(rows, axis=1).astype(np.float32) - 1) * rows.any(axis=1, keepdims=True)

    exact = {row.tobytes() for row in known if row.any()}
    found = np.array([row.tobytes() in exact for row in fingerprints], bool)
    for others in map(signs, in_blocks(known, 8192)):
        for rows in in_blocks(np.flatnonzero(~found)):
            agreement = (signs(fingerprints[rows]) @ others.T).max(axis=1)
            found[rows] = agreement >= 8 * FINGERPRINT_BYTES - 2 * _MOST_DIFFERING_BITS
    return found
