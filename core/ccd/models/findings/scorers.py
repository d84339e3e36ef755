"""Small networks that give each patch a logit, and pool those into the image's.

A patch's logit has a term of its own and one from its eight neighbours. The image's logit is a soft maximum of them,
plus a term from the mean patch, so that what concerns the whole image need not be pinned on one place.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from ccd.models.findings.patches import PATCHES, VIEWS, centres
from ccd.models.findings.rows import FEATURES, STEP, unpack

_OWN, _NEIGHBOURS, _WHOLE = range(3)
_AROUND = np.array([(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right], np.int32)


@dataclass(frozen=True)
class Bags:
    """Views of images, each a bag of patches.

    `steps` is (bags × patches, FEATURES), `places` (bags, patches, 2) with y and x in shares, and `grids` (bags, 2).
    `neighbours` is the symmetric matrix that averages over each patch's neighbours.
    """

    steps: np.ndarray
    places: np.ndarray
    grids: np.ndarray
    neighbours: csr_array

    @classmethod
    def of(cls, rows: np.ndarray, views: np.ndarray | None = None) -> Self:
        """Takes the given view of each row, or else all views, row by row."""
        steps, cells, grids = unpack(rows)
        images = np.arange(len(rows))
        if views is None:
            images, views = images.repeat(VIEWS), np.tile(np.arange(VIEWS), len(rows))
        return cls(
            steps[images, views].reshape(-1, FEATURES).astype(np.float32),
            centres(cells, grids)[images, views],
            grids[images],
            _neighbours(cells[images, views], grids[images]),
        )


def _neighbours(cells: np.ndarray, grids: np.ndarray) -> csr_array:
    """A patch stands in for each neighbour that it lacks."""
    height, width = (grids.max(axis=0) + 2).tolist()
    bags = np.arange(len(cells))[:, None]
    slots = ((bags * height + cells[..., 0] + 1) * width + cells[..., 1] + 1).ravel()
    own = np.arange(len(slots), dtype=np.int32)
    patch_in = np.full(len(cells) * height * width, -1, np.int32)
    patch_in[slots] = own
    found = patch_in.take(slots[:, None] + _AROUND @ (width, 1))
    columns = np.where(found < 0, own[:, None], found).ravel()
    starts = np.arange(0, len(columns) + 1, len(_AROUND), dtype=np.int32)
    return csr_array((np.full(len(columns), 1 / len(_AROUND), np.float32), columns, starts), shape=(len(own),) * 2)


@dataclass(frozen=True)
class Outputs:
    """`logits` is (scorers, bags). The others are (scorers, bags, patches), and `hidden` (scorers, units, all patches).

    `alone` is the logit that the image would get if a patch were its only evidence. `attention` sums to 1 in a bag.
    """

    logits: np.ndarray
    alone: np.ndarray
    attention: np.ndarray
    hidden: np.ndarray


@dataclass(frozen=True)
class Scorers:
    """Independent networks of one shape, stacked on the first axis so that one pass over the patches serves all.

    With no hidden units they are linear.
    """

    direct: np.ndarray
    into_hidden: np.ndarray
    hidden_bias: np.ndarray
    from_hidden: np.ndarray
    bias: np.ndarray

    @classmethod
    def start(cls, count: int, units: int, random: np.random.Generator) -> Self:
        return cls(
            np.zeros((count, 3, FEATURES), np.float32),
            random.standard_normal((count, units, FEATURES), np.float32) * (0.5 / FEATURES**0.5),
            np.zeros((count, units), np.float32),
            random.standard_normal((count, 3, units), np.float32) * 0.02,
            np.zeros(count, np.float32),
        )

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(part.arrays for part in parts), strict=True)))

    @property
    def arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(*(array[chosen] for array in self.arrays))

    def __call__(self, bags: Bags) -> Outputs:
        def product(weights: np.ndarray) -> np.ndarray:
            flat = (STEP * weights).reshape(-1, FEATURES) @ bags.steps.T
            return flat.reshape(*weights.shape[:2], len(bags.steps))

        terms, hidden = product(self.direct), product(self.into_hidden)
        if hidden.size:
            hidden += self.hidden_bias[..., None]
            terms += self.from_hidden @ np.maximum(hidden, 0, out=hidden)
        shape = (len(terms), len(bags.grids), PATCHES)
        local = (terms[:, _OWN] + (bags.neighbours @ terms[:, _NEIGHBOURS].T).T).reshape(shape)
        overall = terms[:, _WHOLE].reshape(shape).mean(axis=2) + self.bias[:, None]
        highest = local.max(axis=2, keepdims=True)
        # The floor keeps clear of subnormal numbers, which are slow.
        attention = np.exp(np.maximum(local - highest, -30))
        total = attention.sum(axis=2, keepdims=True)
        logits = (highest + np.log(total / PATCHES))[..., 0] + overall
        alone = local + (overall[..., None] - np.float32(np.log(PATCHES)))
        return Outputs(logits, alone, attention / total, hidden)

    def gradients(
        self, bags: Bags, outputs: Outputs, by_logit: np.ndarray, by_local: np.ndarray, share: float, draws: np.ndarray
    ) -> list[np.ndarray]:
        """Returns the gradient of each array, from the loss's gradients by image logits and by patch logits.

        Few patches matter, so about `share` of them are drawn by their importance, with the uniform numbers `draws`.
        """
        by_local = by_local + outputs.attention * by_logit[..., None]
        by_local = by_local.reshape(len(by_logit), -1)
        by_whole = np.repeat(by_logit / PATCHES, PATCHES, axis=1)
        by_terms = np.stack([by_local, (bags.neighbours @ by_local.T).T, by_whole], axis=1)
        importance = np.abs(by_terms).sum(axis=(0, 1)) + 1e-12
        chances = np.minimum(share * importance / importance.mean(), 1)
        drawn = np.flatnonzero(draws < chances)
        by_terms = by_terms.take(drawn, axis=2) / chances[drawn]
        features, hidden = STEP * bags.steps[drawn], outputs.hidden.take(drawn, axis=2)
        by_hidden = (self.from_hidden.transpose(0, 2, 1) @ by_terms) * (hidden > 0)
        return [
            by_terms @ features,
            by_hidden @ features,
            by_hidden.sum(axis=2),
            by_terms @ hidden.transpose(0, 2, 1),
            by_logit.sum(axis=1),
        ]
