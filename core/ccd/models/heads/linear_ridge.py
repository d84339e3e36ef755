"""Ridge regression for all concepts at once, each on exactly the rows where it is known."""

from collections.abc import Iterable, Mapping

import numpy as np

from ccd.base.blocks import ROWS_AT_ONCE, Multiply, in_blocks
from ccd.base.progress import Progress
from ccd.models.heads.known_rows import Cluster, KnownRows
from ccd.models.heads.ridge_system import Omission, RidgeSystem
from ccd.models.training_data import Dataset

_PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)
_ROWS_TO_JUDGE_A_PENALTY, _CLUSTERS_TO_JUDGE_A_PENALTY = 4096, 2
# Up to this many rows per column are taken out of a shared system. With more, a system of its own is cheaper.
_OMITTED_PER_COLUMN = 1 / 4


class LinearRidge:
    """One system, on the fully labelled rows of `vectors`, serves every concept that is known on about those rows.

    Concepts that are known on quite other rows are clustered, and each cluster gets a system when it is needed.
    """

    def __init__(self, vectors: np.ndarray, dataset: Dataset, multiply: Multiply, progress: Progress) -> None:
        self._vectors, self._multiply, self._progress = vectors, multiply, progress
        self._truth, self._groups = dataset.truth, dataset.groups
        self._targets = dataset.truth.present.astype(np.float32)
        self._known = KnownRows(dataset.truth)
        self._clusters: list[Cluster] = []
        self._cluster_weights: dict[int, np.ndarray] = {}
        gram = np.zeros((vectors.shape[1],) * 2, np.float32)
        moments = np.zeros((vectors.shape[1], self._targets.shape[1]), np.float32)
        for rows in in_blocks(np.flatnonzero(self._truth.complete)):
            block = vectors[rows]
            gram += multiply(block.T, block)
            moments += (self._targets[rows].T @ block).T
            progress.advance(len(rows))
        self._shared = RidgeSystem(vectors, self._targets, self._truth.complete, gram, moments, multiply)

    def solve(self, penalty: float) -> None:
        self._penalty, self._cluster_weights = penalty, {}
        self._shared.solve(penalty)

    def whiten(self, block: np.ndarray) -> np.ndarray:
        """Returns rows of the same shape whose products are the hat matrix of the fully labelled rows."""
        return self._shared.whiten(block)

    def disregard_unsure(self) -> None:
        """From now on, an unsure cell has no part in the fit. Until then it counts as absent."""
        known, most = self._known, int(_OMITTED_PER_COLUMN * self._vectors.shape[1])
        apart = known.rests_on_partial | (known.unsure_counts > np.minimum(most, known.complete_counts))
        self._clusters, self._cluster_weights = known.clusters(np.flatnonzero(apart).tolist(), most), {}
        self._shared.omit(_omissions({concept: known.unsure(concept) for concept in np.flatnonzero(~apart).tolist()}))

    def left_out(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Returns estimates of shape (rows, concepts), each from a fit without the row's group.

        `rows` must hold whole groups.
        """
        systems = (self._system_of(at) for at in range(len(self._clusters)))
        return self._left_out(rows, zip(self._clusters, systems, strict=True), out, self._progress)

    def best_penalty(self) -> float:
        """Raises the penalty for as long as the out-of-fold error falls. Of the clusters, the largest take part."""
        batches = whole_group_batches(self._groups)[:: -(-len(self._vectors) // _ROWS_TO_JUDGE_A_PENALTY)]
        rows, positives = np.concatenate(batches), self._targets.sum(axis=0)
        ranked = sorted(self._clusters, key=lambda cluster: -positives[cluster.concepts].sum())
        judged = [(cluster, self._new_system(cluster)) for cluster in ranked[:_CLUSTERS_TO_JUDGE_A_PENALTY]]
        present, known = self._truth.dense(rows)
        for cluster in ranked[_CLUSTERS_TO_JUDGE_A_PENALTY:]:
            known[:, cluster.concepts] = False
        best, least_error = _PENALTIES[0], np.inf
        for penalty in _PENALTIES:
            self.solve(penalty)
            for _, system in judged:
                system.solve(penalty)
            errors = self._left_out(rows, judged, None, Progress()) - present
            if (error := float(np.square(errors[known]).sum(dtype=np.float64))) >= least_error:
                break
            best, least_error = penalty, error
        return best

    def weights_with_single_decisions(self) -> np.ndarray:
        """Returns weights of shape (width, concepts), also fitted on the known cells of rows not fully labelled."""
        clustered = {concept for cluster in self._clusters for concept in cluster.concepts}
        decided = set(np.flatnonzero(self._known.partial_counts).tolist()) - clustered
        weights = self._shared.weights_with({concept: self._known.partial(concept) for concept in decided}).copy()
        for at, cluster in enumerate(self._clusters):
            if at not in self._cluster_weights:
                self._system_of(at)
            weights[:, cluster.concepts] = self._cluster_weights[at]
        return weights

    def _left_out(
        self,
        rows: np.ndarray,
        clusters: Iterable[tuple[Cluster, RidgeSystem]],
        out: np.ndarray | None,
        progress: Progress,
    ) -> np.ndarray:
        if out is None:
            out = np.empty((len(rows), self._targets.shape[1]), np.float32)
        groups = self._groups[rows]
        batches = whole_group_batches(groups)
        for batch, concepts, estimates in self._shared.left_out(rows, groups, batches):
            if isinstance(concepts, slice):
                out[batch] = estimates
                progress.advance(len(batch))
            else:
                out[np.ix_(batch, np.array(concepts))] = estimates
        for cluster, system in clusters:
            for batch, concepts, estimates in system.left_out(rows, groups, batches):
                out[np.ix_(batch, np.array(cluster.concepts)[concepts])] = estimates
        return out

    def _system_of(self, cluster: int) -> RidgeSystem:
        """Returns it solved. Only its weights are kept, because a system can take 130 MB."""
        system = self._new_system(self._clusters[cluster])
        system.solve(self._penalty)
        self._cluster_weights[cluster] = system.weights
        return system

    def _new_system(self, cluster: Cluster) -> RidgeSystem:
        gained, lost = cluster.rows & ~self._shared.fitted, self._shared.fitted & ~cluster.rows
        if gained.sum() + lost.sum() < cluster.rows.sum():
            gram = self._shared.gram + self._gram_of(gained) - self._gram_of(lost)
        else:
            gram = self._gram_of(cluster.rows)
        targets = self._targets[:, cluster.concepts]
        moments = self._shared.moments[:, cluster.concepts]
        for rows in in_blocks(np.flatnonzero(gained)):  # a lost row has no target, so it added nothing
            moments += (targets[rows].T @ self._vectors[rows]).T
        lacking = {at: np.flatnonzero(cluster.rows & ~self._known.mask(c)) for at, c in enumerate(cluster.concepts)}
        return RidgeSystem(self._vectors, targets, cluster.rows, gram, moments, self._multiply, _omissions(lacking))

    def _gram_of(self, mask: np.ndarray) -> np.ndarray:
        gram = np.zeros_like(self._shared.gram)
        for rows in in_blocks(np.flatnonzero(mask)):
            block = self._vectors[rows]
            gram += self._multiply(block.T, block)
        return gram


def _omissions(rows_by_concept: Mapping[int, np.ndarray]) -> list[Omission]:
    """Concepts that lack the same rows share one."""
    omissions: dict[bytes, Omission] = {}
    for concept, rows in rows_by_concept.items():
        if len(rows):
            omissions.setdefault(rows.tobytes(), Omission([], rows)).concepts.append(concept)
    return list(omissions.values())


def whole_group_batches(groups: np.ndarray) -> list[np.ndarray]:
    """Returns all rows, sorted by group and cut only between groups."""
    order = np.argsort(groups, kind="stable")
    cuts = np.searchsorted(groups[order], groups[order[ROWS_AT_ONCE::ROWS_AT_ONCE]])
    return [rows for rows in np.split(order, cuts) if len(rows)]
