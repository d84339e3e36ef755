"""Recognising a picture after its header was edited, or it was saved again in another format or size."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ccd.base.blocks import in_blocks
from ccd.imaging.scan import Scan

# At a larger side, BLAS starts threads for each picture, which is several times slower.
_SIDE, _WAVES = 64, 24
FINGERPRINT_BYTES = _WAVES**2 // 8
# A JPEG that is decoded smaller than this no longer matches its copy in another format.
LEAST_DECODED_SIDE = 128
_COSINES = np.cos(np.pi * np.outer(np.arange(1, _WAVES + 1), np.arange(_SIDE) + 0.5) / _SIDE).astype(np.float32)
# Of 576. 201 radiological pictures, saved as JPEG of quality 40, as PNG or at half size, differed in at most 42.
MOST_DIFFERING_BITS = 46
# Neighbouring slices of a volume can come within 30.
MOST_DIFFERING_BITS_OF_SLICES = 12
_NOISE = 0.02


def fingerprint(scan: Scan) -> bytes:
    """The signs of the 576 coarsest cosine waves of the stored values, whatever window the header names.

    The picture's shades cannot be rebuilt from them.
    """
    stored = scan.stored
    picture = (
        Image.fromarray(stored).convert("L") if stored.dtype == np.uint8 else Image.fromarray(stored.astype(np.float32))
    )
    small = np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), np.float32)
    waves = _COSINES @ (small - small[0, 0]) @ _COSINES.T
    # A symmetric or flat picture has waves of nearly nothing, whose signs are chance.
    least = _NOISE * np.abs(waves).mean()
    return np.packbits((-waves if scan.is_negative else waves) > least).tobytes()


def stack_fingerprints(fingerprints: Sequence[bytes | None]) -> np.ndarray:
    """Returns uint8 of shape (images, FINGERPRINT_BYTES). A missing one is all zeros, and matches nothing."""
    data = b"".join(each or bytes(FINGERPRINT_BYTES) for each in fingerprints)
    return np.frombuffer(data, np.uint8).reshape(-1, FINGERPRINT_BYTES)


def are_alike(first: bytes, second: bytes, most_differing_bits: int = MOST_DIFFERING_BITS) -> bool:
    """A flat picture has no bit set, and is like no other."""
    return any(first) and (int.from_bytes(first) ^ int.from_bytes(second)).bit_count() <= most_differing_bits


def found_among(fingerprints: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each row of `fingerprints`, whether a row of `known` is of the same picture."""

    def signs(rows: np.ndarray) -> np.ndarray:
        return (2 * np.unpackbits(rows, axis=1).astype(np.float32) - 1) * rows.any(axis=1, keepdims=True)

    exact = {row.tobytes() for row in known if row.any()}
    found = np.array([row.tobytes() in exact for row in fingerprints], bool)
    for others in map(signs, in_blocks(known, 8192)):
        for rows in in_blocks(np.flatnonzero(~found)):
            agreement = (signs(fingerprints[rows]) @ others.T).max(axis=1)
            found[rows] = agreement >= 8 * FINGERPRINT_BYTES - 2 * MOST_DIFFERING_BITS
    return found
