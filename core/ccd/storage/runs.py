"""Finished runs: a record in the database, and arrays in `runs/<id>/`."""

import itertools
import json
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
from natsort import natsorted
from scipy.sparse import csc_array, csr_array, vstack

from ccd.base.errors import UserError
from ccd.base.files import STAGING_PREFIX, staged_folder
from ccd.domain.runs import Run, RunRecord
from ccd.domain.scores import STRONG, Scores
from ccd.domain.thresholds import Thresholds
from ccd.storage.database import transaction
from ccd.storage.settings import Settings

IN_USE = ""
DETECTOR_FOLDER = "detector"
FREQUENCIES = "frequencies.npy"
LEARNT = "learnt.npy"
RECONSTRUCTIONS = "reconstructions.png"
_RECORD = "record.json"
_STRONG_FILES = ("strong-scores.npy", "strong-rows.npy", "strong-starts.npy")
_CELLS_READ_QUICKLY, _MOST_STRONG_PER_IMAGE = 30_000_000, 100
_SCORE_FILES = ("scores.npy", "images.npy", "concepts.npy")


def open_run(folder: Path, record: RunRecord, thresholds: Thresholds) -> Run:
    try:
        values, images, concepts = (np.load(folder / name, mmap_mode="r") for name in _SCORE_FILES)
        frequencies = np.load(folder / FREQUENCIES) if (folder / FREQUENCIES).exists() else None
        parts = tuple(np.load(folder / name, mmap_mode="r") for name in _STRONG_FILES if (folder / name).exists())
        strong = csc_array(parts, values.shape) if len(parts) == len(_STRONG_FILES) else None
        learnt = np.load(folder / LEARNT) if (folder / LEARNT).exists() else np.array([], np.int64)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"The files of run {record.run} are missing or damaged. Train again.") from error
    return Run(
        record,
        Scores(np.asarray(values), np.array(images), np.array(concepts), strong, learnt),
        thresholds,
        frequencies,
    )


class RunStore:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder = folder
        self._database = database
        self._settings = Settings(database)

    def records(self) -> list[RunRecord]:
        rows = self._database.execute("SELECT record FROM runs ORDER BY rowid")
        return [RunRecord(**json.loads(record)) for (record,) in rows]

    @property
    def current(self) -> str | None:
        return self._settings.get("current_run")

    def load(self, run: str | None = None) -> Run:
        """The current run, unless another is named by its id or its number."""
        records = {record.run: record for record in self.records()}
        run = next((name for name in records if name.partition("-")[0] == run), run or self.current)
        if run is None:
            raise UserError("The project has no trained detector yet. Train one first: ccd train PROJECT")
        if run not in records:
            raise UserError(f'The project has no run "{run}". It has: {", ".join(records) or "none"}.')
        return open_run(self.folder / run, records[run], self.threshold_sets(run)[IN_USE])

    def threshold_sets(self, run: str) -> dict[str, Thresholds]:
        rows = self._database.execute("SELECT name, value FROM thresholds WHERE run = ? ORDER BY rowid", (run,))
        return {name: Thresholds.from_stored(json.loads(value)) for name, value in rows}

    def store_thresholds(self, run: str, thresholds: Thresholds, name: str = IN_USE) -> None:
        row = run, name, json.dumps(thresholds.to_stored())
        with transaction(self._database):
            self._database.execute("INSERT OR REPLACE INTO thresholds VALUES (?, ?, ?)", row)

    def save_threshold_set(self, run: str, thresholds: Thresholds, name: str) -> None:
        if (name := " ".join(name.split())) in self.threshold_sets(run):
            raise UserError(f'There is a set "{name}" already. Choose another name.' if name else "A set needs a name.")
        self.store_thresholds(run, thresholds, name)

    def replace_thresholds(self, run: str, thresholds: Thresholds) -> str:
        """For commands, which have no undo. What a person has set is kept as a set, and the text says so."""
        with transaction(self._database):
            sets, note = self.threshold_sets(run), ""
            old = sets.pop(IN_USE)
            lost = [rule for at, rule in old.rules.items() if not rule.tuned and thresholds.rule(at) != rule]
            if (lost or (old.overall_is_users and old.overall != thresholds.overall)) and old not in sets.values():
                name = next(name for number in itertools.count(1) if (name := f"Earlier {number}") not in sets)
                self.store_thresholds(run, old, name)
                note = f'The thresholds that you had set are kept as the set "{name}".'
            self.store_thresholds(run, thresholds)
        return note

    def delete_threshold_set(self, run: str, name: str) -> None:
        self._database.execute("DELETE FROM thresholds WHERE run = ? AND name = ? AND name != ''", (run, name))

    def make_current(self, run: str) -> None:
        with transaction(self._database):
            self._settings.update(current_run=self.load(run).record.run)

    @contextmanager
    def stage(self, detector: str) -> Iterator[tuple[str, Path]]:
        """A new run's id, and the folder to write its arrays to. Call `register` after the block."""
        from filelock import FileLock, Timeout  # imports asyncio, which the window can do without

        self.folder.mkdir(exist_ok=True)
        try:
            lock = FileLock(self.folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise UserError("This project is being trained already. Wait for that to end, or cancel it.") from None
        with lock:
            for abandoned in self.folder.glob(f"{STAGING_PREFIX}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            taken = [record.run for record in self.records()] + [path.name for path in self.folder.glob("[0-9]*-*")]
            run = f"{1 + max((int(name.partition('-')[0]) for name in taken), default=0)}-{detector}"
            with staged_folder(self.folder / run) as staging:
                yield run, staging

    def adopt_unlisted(self, image_count: int, concept_count: int) -> None:
        """Lists the runs that were finished after the database was copied, or just before a kill."""
        listed = {record.run for record in self.records()}
        for path in natsorted(self.folder.glob(f"[0-9]*/{_RECORD}")):
            if path.parent.name not in listed:
                with suppress(UserError, ValueError, TypeError):
                    values, thresholds = json.loads(path.read_bytes())
                    run = open_run(path.parent, RunRecord(**values), Thresholds.from_stored(thresholds))
                    if run.scores.images[-1] < image_count and run.scores.concepts[-1] < concept_count:
                        self.register(run.record, run.thresholds)

    def register(self, record: RunRecord, thresholds: Thresholds) -> None:
        """Makes a staged run known, and current."""
        with transaction(self._database):
            self._database.execute("INSERT OR IGNORE INTO runs VALUES (?, ?)", (record.run, json.dumps(asdict(record))))
            self.store_thresholds(record.run, thresholds)
            self._settings.update(current_run=record.run)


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


def write_record(folder: Path, record: RunRecord, thresholds: Thresholds) -> None:
    """With it, a run outlives the loss of its rows in the database."""
    (folder / _RECORD).write_text(json.dumps([asdict(record), thresholds.to_stored()]))
