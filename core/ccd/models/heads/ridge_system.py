"""One ridge regression on a set of rows, with closed forms for leaving out a group, or a few rows of some concepts.

Vectors are "whitened" by the Cholesky factor of the system. The products of whitened rows are the hat matrix.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, inv, solve, solve_triangular
from scipy.sparse import csr_array

from ccd.base.blocks import Multiply

# Groups up to this size are left out many at a time.
_SMALL_GROUP = 64
# Omissions are worked through in chunks of about this many rows per column of the system, to bound memory.
_CHUNK_ROWS_PER_COLUMN = 2


@dataclass(frozen=True)
class Omission:
    """Fitted rows that these concepts must do without."""

    concepts: list[int]
    rows: np.ndarray


class RidgeSystem:
    """`gram` is (width, width) and `moments` is (width, concepts). Both are sums over the rows of the mask `fitted`."""

    def __init__(
        self,
        vectors: np.ndarray,
        targets: csr_array,
        fitted: np.ndarray,
        gram: np.ndarray,
        moments: np.ndarray,
        multiply: Multiply,
        omissions: Sequence[Omission] = (),
    ) -> None:
        self.fitted, self.gram, self.moments = fitted, gram, moments
        self._vectors, self._targets, self._multiply = vectors, targets, multiply
        self._penalty: float | None = None
        self.omit(omissions)

    def omit(self, omissions: Sequence[Omission]) -> None:
        self._chunks: list[list[Omission]] = [[]]
        room = most = _CHUNK_ROWS_PER_COLUMN * len(self.gram)
        for omission in omissions:
            if room <= 0:
                self._chunks.append([])
                room = most
            self._chunks[-1].append(omission)
            room -= len(omission.rows)
        self._weights: np.ndarray | None = None
        self._latest_widening: tuple[int, list[np.ndarray]] | None = None

    def solve(self, penalty: float) -> None:
        if penalty != self._penalty:
            self._penalty, self._root = penalty, factor(self.gram.copy(), penalty)
            self._whitener: np.ndarray | None = None
            self._weights = self._latest_widening = None

    def whiten(self, block: np.ndarray) -> np.ndarray:
        """Returns the same shape. A product can go to the GPU, where a triangular solve cannot."""
        if self._multiply is np.matmul:
            return solve_triangular(self._root, block.T, lower=True, check_finite=False).T
        if self._whitener is None:
            self._whitener = inverse_of_lower(self._root).T
        return self._multiply(block, self._whitener)

    @property
    def weights(self) -> np.ndarray:
        """(width, concepts)"""
        if self._weights is None:
            weights = cho_solve((self._root, True), self.moments, check_finite=False)
            for at, chunk in enumerate(self._chunks):
                if concepts := [concept for omission in chunk for concept in omission.concepts]:
                    whitened = self.whiten(self.moments[:, concepts].T).T
                    parts = np.split(whitened, np.cumsum([len(each.concepts) for each in chunk])[:-1], axis=1)
                    changes = [extra @ (extra.T @ part) for extra, part in zip(self._widening(at), parts, strict=True)]
                    weights[:, concepts] += self._unwhiten(np.hstack(changes))
            self._weights = weights
        return self._weights

    def weights_with(self, additions: Mapping[int, np.ndarray]) -> np.ndarray:
        """Returns `weights` once each concept in `additions` is also fitted on those further rows."""
        if not additions:
            return self.weights
        rows = np.unique(np.concatenate(list(additions.values())))
        whitened = self.whiten(self._vectors[rows])
        residuals = self._targets[rows].toarray() - self._vectors[rows] @ self.weights
        pulls = np.zeros_like(self.weights)

        def add(concept: int, extra: np.ndarray) -> None:
            at = np.searchsorted(rows, additions[concept])
            pull = _pull(np.hstack([whitened[at], whitened[at] @ extra]), residuals[at, concept], sign=1)
            pulls[:, concept] = pull[: len(extra)] + extra @ pull[len(extra) :]

        waiting = set(additions)
        for at, chunk in enumerate(self._chunks):
            for place, omission in enumerate(chunk):
                for concept in waiting.intersection(omission.concepts):
                    add(concept, self._widening(at)[place])
                    waiting.remove(concept)
        for concept in waiting:
            add(concept, np.zeros((len(self.gram), 0), np.float32))
        return self.weights + self._unwhiten(pulls)

    def left_out(
        self, rows: np.ndarray, groups: np.ndarray, batches: Sequence[np.ndarray]
    ) -> Iterator[tuple[np.ndarray, slice | list[int], np.ndarray]]:
        """Yields (batch, concepts, estimates), each row's from a fit without its group. A later yield replaces cells.

        `groups` follows `rows`. A batch holds places in `rows`, of whole groups, sorted by group.
        """
        weights = self.weights
        for at, chunk in enumerate(self._chunks):
            widening = np.hstack(self._widening(at)) if chunk else None
            for batch in batches:
                block, fitted = self._vectors[rows[batch]], self.fitted[rows[batch]]
                estimates = self._multiply(block, weights)
                residuals = self._targets[rows[batch]].toarray() - estimates
                # A group with no fitted row is out of the fit already.
                active = np.flatnonzero(np.isin(groups[batch], groups[batch][fitted]))
                whitened = self.whiten(block[active])
                hats = _GroupHats(groups[batch][active], whitened)
                if at == 0:
                    plain = estimates.copy()
                    plain[active] -= hats.own_part(fitted[active], residuals[active])
                    yield batch, slice(None), plain
                if widening is None:
                    continue
                ends = np.cumsum([len(omission.rows) for omission in chunk])[:-1]
                extras = np.split(self._multiply(whitened, widening), ends, axis=1)
                for omission, extra in zip(chunk, extras, strict=True):
                    kept = fitted[active] & ~np.isin(rows[batch][active], omission.rows)
                    own = estimates[:, omission.concepts]
                    own[active] -= hats.own_part(kept, residuals[np.ix_(active, np.array(omission.concepts))], extra)
                    yield batch, omission.concepts, own

    def _widening(self, chunk: int) -> list[np.ndarray]:
        """Returns B of shape (width, omitted rows) for each omission: without them, whitened rows Z become [Z, ZB]."""
        if self._latest_widening is None or self._latest_widening[0] != chunk:
            rows = np.unique(np.concatenate([omission.rows for omission in self._chunks[chunk]]))
            whitened, extras = self.whiten(self._vectors[rows]), []
            for omission in self._chunks[chunk]:
                own = whitened[np.searchsorted(rows, omission.rows)].astype(np.float64)
                extra = solve_triangular(factor(-own @ own.T, 1), own, lower=True, check_finite=False)
                extras.append(extra.T.astype(np.float32))
            self._latest_widening = chunk, extras
        return self._latest_widening[1]

    def _unwhiten(self, weights: np.ndarray) -> np.ndarray:
        return solve_triangular(self._root, weights, lower=True, trans="T", check_finite=False)


class _GroupHats:
    """The hat matrix within each group, for whitened rows that are sorted by group."""

    def __init__(self, groups: np.ndarray, whitened: np.ndarray) -> None:
        _, starts, sizes = np.unique(groups, return_index=True, return_counts=True)
        self._whitened = whitened
        self._alone = starts[sizes == 1]
        self._leverage = np.einsum("ij,ij->i", whitened, whitened)
        is_large = sizes > _SMALL_GROUP
        self._large = [
            slice(start, end) for start, end in zip(starts[is_large], (starts + sizes)[is_large], strict=True)
        ]
        self._small = [starts[sizes == size, None] + np.arange(size) for size in set(sizes[~is_large]) - {1}]
        self._hats = [_products(whitened[members]) for members in self._small]

    def own_part(self, fitted: np.ndarray, residuals: np.ndarray, extra: np.ndarray | None = None) -> np.ndarray:
        """Returns how much each estimate (rows, concepts) owes to the fitted rows of its own group.

        `extra` holds further columns of the whitened rows.
        """
        residuals, parts = residuals * fitted[:, None], np.zeros_like(residuals)
        leverage = self._leverage if extra is None else self._leverage + np.einsum("ij,ij->i", extra, extra)
        leverage = np.where(fitted, leverage, 0)[self._alone, None]
        parts[self._alone] = residuals[self._alone] * leverage / (1 - leverage)
        for members, hat in zip(self._small, self._hats, strict=True):
            inside = (hat if extra is None else hat + _products(extra[members])) * fitted[members][:, None, :]
            rest = np.eye(members.shape[1]) - inside * fitted[members][:, :, None]
            parts[members] = inside @ np.linalg.solve(rest, residuals[members])
        for group in self._large:
            whitened = self._whitened[group] if extra is None else np.hstack([self._whitened[group], extra[group]])
            parts[group] = whitened @ _pull(whitened * fitted[group, None], residuals[group], sign=-1)
        return parts


def _products(stacks: np.ndarray) -> np.ndarray:
    return stacks @ stacks.transpose(0, 2, 1)


def _pull(whitened: np.ndarray, residuals: np.ndarray, sign: int) -> np.ndarray:
    """Returns how far these rows move the whitened weights as they join (1), or did before they leave (−1).

    This is Woodbury's identity, solved on whichever side is smaller.
    """
    rows, width = whitened.shape
    if rows <= width:
        return whitened.T @ solve(np.eye(rows) + sign * (whitened @ whitened.T), residuals)
    return solve(np.eye(width) + sign * (whitened.T @ whitened), whitened.T @ residuals)


def factor(matrix: np.ndarray, added_to_diagonal: float) -> np.ndarray:
    """Returns the lower Cholesky factor. `matrix` is used up."""
    matrix[np.diag_indices_from(matrix)] += added_to_diagonal
    return cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)


def inverse_of_lower(root: np.ndarray) -> np.ndarray:
    return inv(root, assume_a="lower triangular", check_finite=False)
