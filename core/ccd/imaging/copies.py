"""Finding the images that are one picture from their fingerprints, without comparing all pairs."""

from collections.abc import Iterator

import numpy as np

from ccd.base.components import connected_components
from ccd.imaging.fingerprint import FINGERPRINT_BYTES, MOST_DIFFERING_BITS

_BAND_BYTES = 3
_NEIGHBOURS = 4
# About half of the bits are set, but fewer for a picture that is empty or as plain as a ring.
_FEWEST_BITS_SET = 8 * FINGERPRINT_BYTES // 5
# A longer chain is of pictures that only resemble each other, as nearly empty slices do.
_MOST_VERSIONS = 16


def first_copies(fingerprints: np.ndarray) -> np.ndarray:
    """Returns for each image the first image of the same picture. Which are linked does not depend on their order."""
    firsts = np.arange(len(fingerprints))
    images = np.flatnonzero(np.bitwise_count(fingerprints).sum(axis=1) >= _FEWEST_BITS_SET)
    if len(images) > 1:
        distinct, versions = np.unique(fingerprints[images].view(f"V{FINGERPRINT_BYTES}")[:, 0], return_inverse=True)
        pictures = _pictures(distinct.view(np.uint8).reshape(-1, FINGERPRINT_BYTES))[versions]
        _, first, picture = np.unique(pictures, return_index=True, return_inverse=True)
        firsts[images] = images[first][picture]
    return firsts


def _pictures(rows: np.ndarray) -> np.ndarray:
    """Returns a number for each distinct fingerprint. A chain that is too long is cut at its weakest links."""
    first, second, distances = np.concatenate([np.empty((3, 0), np.int32), *_close_pairs(rows)], axis=1)
    limit, is_link = MOST_DIFFERING_BITS, np.ones(len(first), bool)
    while True:
        pictures = connected_components(len(rows), first[is_link], second[is_link])
        is_chained = np.bincount(pictures)[pictures] > _MOST_VERSIONS
        if not is_chained.any():
            return pictures
        limit //= 2
        is_link &= ~is_chained[first] | (distances <= limit)


def _close_pairs(rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yields (3, pairs): two rows and their distance. Only rows that agree in a whole band of bits are compared.

    At the greatest distance, a pair agrees in none of the 48 bands about once in a thousand.
    """
    words, places = rows.view(np.uint64), np.arange(len(rows), dtype=np.uint64)
    columns, bands = np.ascontiguousarray(rows.T), np.arange(FINGERPRINT_BYTES)
    for band in [*bands.reshape(-1, _BAND_BYTES), *bands.reshape(_BAND_BYTES, -1).T]:
        keyed = places.copy()
        for at, column in enumerate(band):
            keyed |= columns[column].astype(np.uint64) << np.uint64(32 + 8 * at)
        keyed.sort()
        keys, order = keyed >> np.uint64(32), keyed.astype(np.int32)
        for step in range(1, _NEIGHBOURS + 1):
            same = np.flatnonzero(keys[step:] == keys[:-step])
            first, second = order[same], order[same + step]
            distances = np.bitwise_count(words[first] ^ words[second]).sum(axis=1, dtype=np.int32)
            yield np.stack([first, second, distances])[:, distances <= MOST_DIFFERING_BITS]
