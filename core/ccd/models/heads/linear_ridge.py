"""Ridge regression for all concepts at once, with closed forms for leaving groups out and for partial labels."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_solve, cholesky, inv, solve, solve_triangular
from scipy.sparse import csr_array

from ccd.base.blocks import ROWS_AT_ONCE, Multiply, in_blocks
from ccd.base.progress import Progress
from ccd.models.training_data import Dataset

_PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)
_ROWS_TO_JUDGE_A_PENALTY = 4096


class LinearRidge:
    """Fitted on the fully labelled rows of `vectors`. One factorisation serves every concept."""

    def __init__(self, vectors: np.ndarray, dataset: Dataset, multiply: Multiply, progress: Progress) -> None:
        self._multiply = multiply
        self._vectors = vectors
        self._truth = dataset.truth
        self._groups = dataset.groups
        self._targets = dataset.truth.present.astype(np.float32)
        self._gram = np.zeros((vectors.shape[1],) * 2, np.float32)
        self._moments = np.zeros((vectors.shape[1], self._targets.shape[1]), np.float32)
        for rows in in_blocks(np.flatnonzero(self._truth.complete)):
            block = vectors[rows]
            self._gram += multiply(block.T, block)
            self._moments += (self._targets[rows].T @ block).T
            progress.advance(len(rows))
        self._penalty: float | None = None

    def solve(self, penalty: float) -> None:
        if penalty != self._penalty:
            self._whitener: np.ndarray | None = None
            self._penalty, self._root = penalty, factor(self._gram.copy(), penalty)
            self._weights = cho_solve((self._root, True), self._moments, check_finite=False)

    def whiten(self, block: np.ndarray) -> np.ndarray:
        """Rows whose products are the hat matrix. A product can go to the GPU, where a triangular solve cannot."""
        if self._multiply is np.matmul:
            return solve_triangular(self._root, block.T, lower=True, check_finite=False).T
        if self._whitener is None:
            self._whitener = inverse_of_lower(self._root).T
        return self._multiply(block, self._whitener)

    def left_out(self, rows: np.ndarray) -> np.ndarray:
        """The estimates for these whole groups, each as if that group had not been in the fit."""
        block, fitted = self._vectors[rows], self._truth.complete[rows]
        estimates = self._multiply(block, self._weights)
        residuals = (self._targets[rows].toarray() - estimates) * fitted[:, None]
        whitened = self.whiten(block)
        _, starts, sizes = np.unique(self._groups[rows], return_index=True, return_counts=True)
        alone = starts[sizes == 1]
        leverage = np.where(fitted, np.einsum("ij,ij->i", whitened, whitened), 0)[alone, None]
        estimates[alone] -= residuals[alone] * leverage / (1 - leverage)
        for start, size in zip(starts[sizes > 1], sizes[sizes > 1], strict=True):
            group = slice(start, start + size)
            inside = whitened[group] * fitted[group, None]
            estimates[group] -= whitened[group] @ _pull(inside, residuals[group], sign=-1)
        return estimates

    def best_penalty(self, batches: list[np.ndarray]) -> float:
        """Raises the penalty for as long as the out-of-fold error falls."""
        sample = batches[:: -(-len(self._vectors) // _ROWS_TO_JUDGE_A_PENALTY)]
        best, least_error = _PENALTIES[0], np.inf
        for penalty in _PENALTIES:
            self.solve(penalty)
            error = 0.0
            for rows in sample:
                present, known = self._truth.dense(rows)
                error += float(np.square(self.left_out(rows) - present)[known].sum())
            if error >= least_error:
                break
            best, least_error = penalty, error
        return best

    def disregard_unsure(self) -> None:
        """Gives each unsure cell the target that the other images predict for it, so that it pulls neither way."""
        unsure = csr_array(self._truth.unsure.multiply(self._truth.complete[:, None]), dtype=bool)
        rows = np.flatnonzero(unsure.sum(axis=1))
        if not len(rows):
            return
        filled = np.zeros((len(rows), unsure.shape[1]), np.float32)
        for concept, at in _rows_by_concept(unsure[rows]):
            block = self._vectors[rows[at]]
            whitened = self.whiten(block)
            estimates = block @ self._weights[:, concept]
            filled[at, concept] = estimates - whitened @ _pull(whitened, -estimates, sign=-1)
        at, concepts = np.nonzero(filled)
        self._targets = self._targets + csr_array((filled[at, concepts], (rows[at], concepts)), shape=unsure.shape)
        self._weights += cho_solve((self._root, True), self._vectors[rows].T @ filled)

    def weights_with_single_decisions(self) -> np.ndarray:
        """Adds to each concept's fit the images that are not fully labelled, but on which that concept was decided."""
        weights = self._weights.copy()
        rows = np.flatnonzero(~self._truth.complete)
        whitened = self.whiten(self._vectors[rows])
        residuals = self._targets[rows].toarray() - self._vectors[rows] @ weights
        pulls = np.zeros_like(weights)
        for concept, at in _rows_by_concept((self._truth.present + self._truth.absent)[rows]):
            pulls[:, concept] = _pull(whitened[at], residuals[at, concept], sign=1)
        return weights + solve_triangular(self._root, pulls, lower=True, trans="T") if len(rows) else weights


def _pull(whitened: np.ndarray, residuals: np.ndarray, sign: int) -> np.ndarray:
    """How far these rows move the whitened weights as they join (1) or have moved them before they leave (−1).

    This is Woodbury's identity, solved on whichever side is smaller.
    """
    rows, width = whitened.shape
    if rows <= width:
        return whitened.T @ solve(np.eye(rows) + sign * (whitened @ whitened.T), residuals)
    return solve(np.eye(width) + sign * (whitened.T @ whitened), whitened.T @ residuals)


def _rows_by_concept(cells: csr_array) -> Iterator[tuple[int, np.ndarray]]:
    columns = cells.tocsc()
    columns.eliminate_zeros()
    for concept in np.flatnonzero(np.diff(columns.indptr)):
        yield int(concept), columns.indices[columns.indptr[concept] : columns.indptr[concept + 1]]


def whole_group_batches(groups: np.ndarray) -> list[np.ndarray]:
    """All rows, sorted by group and cut only between groups."""
    order = np.argsort(groups, kind="stable")
    cuts = np.searchsorted(groups[order], groups[order[ROWS_AT_ONCE::ROWS_AT_ONCE]])
    return [rows for rows in np.split(order, cuts) if len(rows)]


def factor(matrix: np.ndarray, added_to_diagonal: float) -> np.ndarray:
    """The lower Cholesky factor. `matrix` is used up."""
    matrix[np.diag_indices_from(matrix)] += added_to_diagonal
    return cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)


def inverse_of_lower(root: np.ndarray) -> np.ndarray:
    return inv(root, assume_a="lower triangular", check_finite=False)
