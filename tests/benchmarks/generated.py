"""Large inputs for the benchmarks: real labels under generated features."""

import csv

import numpy as np

from ccd.domain.labels import Truth, cell_matrix
from tests.support import SHARED


def rocov2_truth():
    """The labels of all three splits, each row's split, and the concepts' codes."""
    splits, cells, codes = [], [], {}
    for split in ("train", "valid", "test"):
        with (SHARED / "labels" / "rocov2" / f"{split}_concepts.csv").open() as file:
            for _, listed in list(csv.reader(file))[1:]:
                cells += [(len(splits), codes.setdefault(code, len(codes))) for code in listed.split(";") if code]
                splits.append(split)
    shape = len(splits), len(codes)
    nothing = cell_matrix([], shape)
    return Truth(cell_matrix(cells, shape), nothing, nothing, np.ones(len(splits), bool)), np.array(splits), list(codes)


def features_from(present, width, seed=0):
    """Each concept pushes its images one way, common ones further, under noise that hides the rare ones."""
    random = np.random.default_rng(seed)
    strength = 2 + 3 * (present.sum(axis=0) / present.sum(axis=0).max()) ** 0.5
    directions = random.standard_normal((present.shape[1], width), np.float32) * (strength[:, None] / width**0.5)
    signal = present.astype(np.float32) @ directions.astype(np.float32)
    return signal + random.standard_normal(signal.shape, np.float32)
