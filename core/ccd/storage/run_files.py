"""The files of a run's folder."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy.sparse import csc_array, csr_array, vstack

from ccd.base.blocks import in_blocks
from ccd.base.errors import UserError
from ccd.domain.runs import Run, RunRecord
from ccd.domain.scores import STRONG, Scores
from ccd.domain.thresholds import Thresholds

FREQUENCIES = "frequencies.npy"
_LEARNT, _TRAINED, _GROUPS = "learnt.npy", "trained.npy", "groups.npy"
RECORD = "record.json"
_STRONG_FILES = ("strong-scores.npy", "strong-rows.npy", "strong-starts.npy")
_CELLS_READ_QUICKLY, _MOST_STRONG_PER_IMAGE = 30_000_000, 100
_SCORE_FILES = ("scores.npy", "images.npy", "concepts.npy")


def open_run(folder: Path, record: RunRecord, thresholds: Thresholds) -> Run:
    try:
        values, images, concepts = (np.load(folder / name, mmap_mode="r") for name in _SCORE_FILES)
        frequencies = np.load(folder / FREQUENCIES) if (folder / FREQUENCIES).exists() else None
        parts = tuple(np.load(folder / name, mmap_mode="r") for name in _STRONG_FILES if (folder / name).exists())
        strong = csc_array(parts, values.shape) if len(parts) == len(_STRONG_FILES) else None
        exposure = {
            name[:-4]: np.load(folder / name) for name in (_LEARNT, _TRAINED, _GROUPS) if (folder / name).exists()
        }
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"The files of run {record.run} are missing or damaged. Train again.") from error
    return Run(
        record,
        Scores(np.asarray(values), np.array(images), np.array(concepts), strong, **exposure),
        thresholds,
        frequencies,
    )


def write_scores(folder: Path, images: np.ndarray, concepts: np.ndarray, blocks: Iterable[np.ndarray]) -> Scores:
    """Written plainly, and only then mapped: writing to a map on a full disk ends the process without a word."""
    np.save(folder / _SCORE_FILES[1], images)
    np.save(folder / _SCORE_FILES[2], concepts)
    with (folder / _SCORE_FILES[0]).open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (len(images), len(concepts))}
        np.lib.format.write_array_header_1_0(file, header)
        strong, room = [], _MOST_STRONG_PER_IMAGE * len(images) * (len(images) * len(concepts) > _CELLS_READ_QUICKLY)
        for block in blocks:
            file.write((values := np.ascontiguousarray(block, "<f4")).data)
            if room > 0:
                cells = np.divmod(np.flatnonzero(values >= STRONG), len(concepts))
                strong.append(csr_array((values[cells], np.array(cells, np.int32)), values.shape))
                room -= strong[-1].nnz
    if room > 0:
        by_column = vstack(strong, format="csr").tocsc()
        for name, array in zip(_STRONG_FILES, (by_column.data, by_column.indices, by_column.indptr), strict=True):
            np.save(folder / name, array)
    return Scores(np.asarray(np.load(folder / _SCORE_FILES[0], mmap_mode="r")), images, concepts)


def write_exposure(folder: Path, learnt: np.ndarray, trained: np.ndarray, groups: np.ndarray | None) -> None:
    """Which images the run has seen; see `Scores`."""
    for name, array in ((_LEARNT, learnt), (_TRAINED, trained), (_GROUPS, groups)):
        if array is not None:
            np.save(folder / name, array)


def write_record(folder: Path, record: RunRecord, thresholds: Thresholds) -> None:
    """With it, a run outlives the loss of its rows in the database."""
    (folder / RECORD).write_text(json.dumps([asdict(record), thresholds.to_stored()]))


def write_rearranged(folder: Path, run: Run, images: np.ndarray, concepts: np.ndarray) -> None:
    """Writes the run's arrays with other ids for its rows and columns. Those whose new id is -1 are left out."""
    rows, columns = (np.argsort(ids)[np.count_nonzero(ids < 0) :] for ids in (images, concepts))
    blocks = (run.scores.values[block][:, columns] for block in in_blocks(rows))
    write_scores(folder, images[rows], concepts[columns], blocks)
    learnt, trained = (images[np.isin(run.scores.images, ids)] for ids in (run.scores.learnt, run.scores.trained))
    groups = None if run.scores.groups is None else run.scores.groups[rows]
    write_exposure(folder, np.sort(learnt[learnt >= 0]), np.sort(trained[trained >= 0]), groups)
    if run.frequencies is not None:
        np.save(folder / FREQUENCIES, run.frequencies[columns])


def scored_ids(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the rows and of the columns, as they were when the run was made."""
    return np.load(folder / _SCORE_FILES[1]), np.load(folder / _SCORE_FILES[2])
