"""Finished runs: a record in the database, and arrays in `runs/<id>/`."""

import hashlib
import itertools
import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from ccd.base.errors import DAMAGED_ZIP, UserError
from ccd.base.files import STAGING_PREFIX, staged_folder
from ccd.domain.concepts import Concept, concept_key
from ccd.domain.runs import Run, RunRecord
from ccd.domain.thresholds import Rule, Thresholds
from ccd.storage.decisions import DecisionLog
from ccd.storage.run_files import RECORD, open_run, scored_ids, write_rearranged
from ccd.storage.run_identity import RunIdentity, stored_aliases
from ccd.storage.settings import Settings
from ccd.storage.transactions import transaction
from ccd.storage.vocabulary import Vocabulary

IN_USE = ""
DETECTOR_FOLDER = "detector"
RECONSTRUCTIONS = "reconstructions.png"


class RunStore:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder = folder
        self._database = database
        self._settings = Settings(database)
        self._aliases = np.array([], "S1")

    def records(self) -> list[RunRecord]:
        rows = self._database.execute("SELECT record FROM runs ORDER BY rowid")
        return [RunRecord(**json.loads(record)) for (record,) in rows]

    @property
    def current(self) -> str | None:
        return self._settings.get("current_run")

    def resolve(self, run: str | None = None) -> RunRecord:
        """The record of the current run, unless another is named by its id or its number."""
        records = {record.run: record for record in self.records()}
        run = next((name for name in records if name.partition("-")[0] == run), run or self.current)
        if run is None:
            raise UserError("The project has no trained detector yet. Train one first: ccd train PROJECT")
        if run not in records:
            raise UserError(f'The project has no run "{run}". It has: {", ".join(records) or "none"}.')
        return records[run]

    def load(self, run: str | None = None) -> Run:
        """Takes what `resolve` takes. Its rows and columns have this database's ids."""
        record = self.resolve(run)
        stored = open_run(self.folder / record.run, record, self.threshold_sets(record.run)[IN_USE])
        return replace(self._with_own_ids(stored), retired=self._retired())

    def _retired(self) -> frozenset[int]:
        return frozenset(DecisionLog(self._database).merges())

    def _with_own_ids(self, run: Run) -> Run:
        name, scores = run.record.run, run.scores
        try:
            identity = RunIdentity.read(self.folder / name)
        except (*DAMAGED_ZIP, OSError, ValueError, KeyError) as error:
            raise UserError(f"The files of run {name} are missing or damaged. Train again.") from error
        if identity is None:
            return run
        if self._database.execute("SELECT MAX(id) + 1 FROM images").fetchone()[0] != len(self._aliases):
            self._aliases = stored_aliases(self._database)
        keys = Vocabulary(self._database).keys()
        images = identity.image_ids(self._aliases, scores.images)
        concepts = np.array([keys.get(concept_key(code), -1) for code in identity.codes])
        if np.array_equal(images, scores.images) and np.array_equal(concepts, scores.concepts):
            return run
        if images.max() < 0 or concepts.max() < 0:
            raise UserError(f"Run {name} has scores for none of this project's images. Rescan, or train again.")
        key = hashlib.sha256(run.record.finished_at.encode() + images.tobytes() + concepts.tobytes()).hexdigest()
        copy = self.folder.parent / "cache" / "runs" / key[:24]
        if not copy.is_dir():
            with staged_folder(copy) as staging:
                write_rearranged(staging, run, images, concepts)
        return open_run(copy, run.record, run.thresholds)

    def threshold_sets(self, run: str) -> dict[str, Thresholds]:
        rows = self._database.execute("SELECT name, value FROM thresholds WHERE run = ? ORDER BY rowid", (run,))
        sets, off = rows.fetchall(), dict.fromkeys(self._retired(), Rule(off=True))
        return {name: Thresholds.from_stored(json.loads(value)).with_rules(off) for name, value in sets}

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
                RunIdentity.of_ids(self._database, *scored_ids(staging)).write(staging)

    def adopt_unlisted(self) -> None:
        """Lists the runs that were finished after the database was copied, or just before a kill."""
        listed = {record.run for record in self.records()}
        for path in natsorted(self.folder.glob(f"[0-9]*/{RECORD}")):
            if path.parent.name not in listed:
                with suppress(UserError, *DAMAGED_ZIP, OSError, ValueError, TypeError, KeyError):
                    self._adopt(path.parent)

    def _adopt(self, folder: Path) -> None:
        values, stored = json.loads((folder / RECORD).read_bytes())
        if (identity := RunIdentity.read(folder)) is None:
            return
        run = open_run(folder, RunRecord(**values), Thresholds.from_stored(stored))
        images = np.full(run.scores.images[-1] + 1, -1)
        images[run.scores.images] = identity.image_ids(stored_aliases(self._database), run.scores.images)
        if images.max() < 0:
            return
        with transaction(self._database):
            ids = Vocabulary(self._database).add([Concept(code) for code in identity.codes])
            now = dict(zip(run.scores.concepts.tolist(), ids, strict=True))
            self.register(run.record, run.thresholds.renumbered(now, images))

    def register(self, record: RunRecord, thresholds: Thresholds) -> None:
        """Makes a staged run known, and current."""
        with transaction(self._database):
            self._database.execute("INSERT OR IGNORE INTO runs VALUES (?, ?)", (record.run, json.dumps(asdict(record))))
            self.store_thresholds(record.run, thresholds)
            self._settings.update(current_run=record.run)
