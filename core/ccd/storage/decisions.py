"""People's decisions: a layer of their own, which nothing upstream writes to."""

import json
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from ccd.domain.labels import State
from ccd.domain.marks import Mark, Marks, marks_from_stored, marks_to_stored
from ccd.domain.opinions import (
    WHOLE_IMAGE,
    DecisionEvent,
    Merges,
    current_decisions,
    is_disputed,
    marks_of,
    merged,
    outcome,
)
from ccd.domain.review import Annotations, BulkEdit, Decision, Edit, Status
from ccd.storage.labels import LabelStore
from ccd.storage.transactions import next_logical_time, now, transaction


class DecisionLog:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._labels = LabelStore(database)

    def record(self, edit: Edit | BulkEdit, reader: str, blind: bool = False) -> int:
        """Returns the edit's number, once it is on disk."""
        parts, kind = (edit.parts, edit.kind) if isinstance(edit, BulkEdit) else ((edit,), "single")
        with transaction(self._database):
            values = uuid.uuid4().hex, reader, now(), next_logical_time(self._database), parts[0].run, kind, blind
            number = self._database.execute("INSERT INTO edits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0)", values).lastrowid
            assert number is not None
            for part in parts:
                whole = Decision(WHOLE_IMAGE, State.PRESENT if part.confirmed else State.UNDECIDED)
                self.insert(part.image, number, [*part.decisions, *[whole] * (part.confirmed is not None)], part.saw)
            self.settle(part.image for part in parts)
        return number

    def insert(self, image: int, edit: int, decisions: Iterable[Decision], saw: Mapping[str, int]) -> None:
        """Adds those that the log lacks. Call `settle` in the same transaction."""
        seen = json.dumps(saw) if saw else None
        rows = [
            (image, edit, d.concept, d.state, d.score, d.suggested, seen, marks_to_stored(d.marks)) for d in decisions
        ]
        self._database.executemany("INSERT OR IGNORE INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def set_undone(self, number: int, undone: bool) -> None:
        with transaction(self._database):
            self._database.execute(
                "UPDATE edits SET undos = undos + 1 WHERE id = ? AND undos % 2 != ?", (number, undone)
            )
            self.settle(at for (at,) in self._database.execute("SELECT image FROM decisions WHERE edit = ?", (number,)))

    def settle(self, images: Iterable[int]) -> None:
        """Works out the current decisions on these images. Call it in the transaction that changes their log."""
        chosen, merges = sorted(set(images)), self.merges()
        rows = []
        for image, events in self.events(chosen):
            needs_labels = merges or any(event.concept == WHOLE_IMAGE for event in events)
            imported = self._labels.of_image(image) if needs_labels else None
            for concept, remaining in current_decisions(
                events, merges, imported.present if imported else set()
            ).items():
                last, state = remaining[-1], outcome(remaining)
                seen = last.score, last.suggested, bool(last.saw)
                marks = marks_to_stored(marks_of(remaining)) if state is State.PRESENT else None
                rows.append((image, concept, state, last.edit, *seen, is_disputed(remaining), marks))
        self._database.execute(
            "DELETE FROM current_decisions WHERE image IN (SELECT value FROM json_each(?))", (json.dumps(chosen),)
        )
        self._database.executemany("INSERT INTO current_decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def merges(self) -> Merges:
        rows = self._database.execute("SELECT id, merged_into, merged_at FROM concepts WHERE merged_into IS NOT NULL")
        return {concept: (target, logical_time) for concept, target, logical_time in rows}

    def events(self, images: list[int] | None = None) -> Iterator[tuple[int, list[DecisionEvent]]]:
        """The log of these images, or of all, without what was undone."""
        where = "" if images is None else "AND image IN (SELECT value FROM json_each(:images))"
        rows = self._database.execute(
            "SELECT image, saw, marks, logical_time, reader, concept, state, kind, edit, score, suggested, blind"
            " FROM decisions"
            f" JOIN edits ON id = edit WHERE undos % 2 = 0 {where} ORDER BY image, logical_time, uid",
            {"images": json.dumps(images)},
        ).fetchall()
        return ((image, [_event(*row[1:]) for row in own]) for image, own in groupby(rows, lambda row: row[0]))

    def _events_on(self, image: int) -> list[DecisionEvent]:
        return next(self.events([image]), (image, []))[1]

    def annotations(self, image: int, reader: str | None = None, blind: bool = False) -> Annotations:
        """As this reader sees them. A blind one sees only their own, and no imported labels."""
        events = [event for event in self._events_on(image) if not blind or event.reader == reader]
        merges, row = self.merges(), None if blind else self._labels.of_image(image)
        decided = current_decisions(events, merges, row.present if row else set())
        others = {c for c, held in decided.items() if is_disputed(held) or not any(_is_own(w, reader) for w in held)}
        disputes = {
            concept: ", ".join(f"{event.reader} {event.state}" for event in held)
            for concept, held in decided.items()
            if is_disputed(held)
        }
        confirmations = decided.pop(WHOLE_IMAGE, [])
        ((changed_at,),) = self._database.execute("SELECT changed_at FROM images WHERE id = ?", (image,))
        is_stale = bool(changed_at and events and events[0].logical_time < changed_at) and not any(
            w.logical_time > changed_at for w in confirmations
        )
        states = {concept: outcome(held) for concept, held in decided.items()}
        saw = {event.reader: event.logical_time for event in events if reader not in (None, event.reader)}
        marks = {concept: found for concept, held in decided.items() if (found := marks_of(held))}
        annotations = Annotations(None, states, bool(confirmations), others, disputes, is_stale, saw, marks=marks)
        if row is None:
            return annotations
        present, unsure, scope, unknown = (
            {merged(c, merges) for c in each or ()} for each in (row.present, row.unsure, row.scope, row.unknown)
        )
        return replace(
            annotations,
            imported=present,
            imported_unsure=unsure - present,
            imported_scope=scope or None,
            imported_unknown=unknown - present - unsure,
        )

    def marks(self) -> dict[tuple[int, int], Marks]:
        """By image and concept, for the concepts that are present."""
        rows = self._database.execute("SELECT image, concept, marks FROM current_decisions WHERE marks IS NOT NULL")
        return {(image, concept): marks_from_stored(marks) for image, concept, marks in rows}

    def mark_authors(self) -> dict[tuple[int, Mark], str]:
        """Who first made each mark, by image and mark. A later decision on its concept repeats it."""
        rows = self._database.execute(
            "SELECT image, marks, reader FROM decisions JOIN edits ON id = edit"
            " WHERE marks IS NOT NULL AND undos % 2 = 0 ORDER BY logical_time DESC"
        )
        return {(image, mark): reader for image, marks, reader in rows for mark in marks_from_stored(marks)}

    def last_edit(self) -> int:
        return self._database.execute("SELECT COALESCE(MAX(id), 0) FROM edits").fetchone()[0]

    def decided_after(self, edit: int) -> np.ndarray:
        """The images with a decision in a later edit, which was not undone."""
        query = "SELECT DISTINCT image FROM decisions JOIN edits ON id = edit WHERE edit > ? AND undos % 2 = 0"
        return np.array([image for (image,) in self._database.execute(query, (edit,))], np.int64)

    def assisted_cells(self) -> np.ndarray:
        """Rows of (image, concept, whether it was decided singly) for what was decided with suggestions on screen.

        The others were taken as they stood, by confirming the image or a page of tiles.
        """
        rows = self._database.execute(
            "SELECT image, concept, kind = 'single' AND NOT EXISTS (SELECT 1 FROM decisions"
            " WHERE image = own.image AND edit = own.edit AND concept = -1)"
            " FROM current_decisions AS own JOIN edits ON id = edit WHERE run IS NOT NULL"
        )
        return np.fromiter(rows, (np.int32, 3))

    def cells(self, state: State) -> np.ndarray:
        """(image, concept) pairs."""
        rows = self._database.execute(
            "SELECT image, concept FROM current_decisions WHERE state = ? AND concept >= 0", (state,)
        )
        return np.fromiter(rows, (np.int32, 2))

    def statuses(self, image_count: int, only_of: str | None = None) -> np.ndarray:
        """Of all readers together, or of one."""
        statuses = np.full(image_count, Status.UNSEEN, np.int8)
        query = "SELECT image, MIN(concept) FROM current_decisions WHERE image < :count GROUP BY image"
        if only_of is not None:
            query = """
                SELECT image, MIN(concept) FROM (
                    SELECT image, concept, state, MAX(logical_time) FROM decisions JOIN edits ON id = edit
                    WHERE reader = :reader AND undos % 2 = 0 AND image < :count GROUP BY image, concept
                ) WHERE state != 'undecided' GROUP BY image"""
        found = np.fromiter(self._database.execute(query, {"reader": only_of, "count": image_count}), (np.int64, 2))
        statuses[found[:, 0]] = np.where(found[:, 1] == WHOLE_IMAGE, Status.CONFIRMED, Status.STARTED)
        return statuses

    def disputed(self, concept: int | None = None) -> list[int]:
        query = "SELECT DISTINCT image FROM current_decisions WHERE disputed AND IFNULL(concept = ?, 1)"
        return [image for (image,) in self._database.execute(query, (concept,))]

    def history(self, image: int) -> list[tuple]:
        """(time, reader, concept, state, kind, blind, run, saw others, undone, marks) for each event, oldest first."""
        rows = self._database.execute(
            "SELECT made_at, reader, concept, state, kind, blind, run, saw IS NOT NULL, undos % 2, marks FROM decisions"
            " JOIN edits ON id = edit WHERE image = ? ORDER BY logical_time, concept = -1, concept",
            (image,),
        )
        return [(*row, marks_from_stored(marks)) for *row, marks in rows]

    def provenance(self) -> list[tuple]:
        """(image, concept, state, source, reader, time, run, score, suggested, blind, saw others) for all that stands.

        That is on reviewed images, with the imported labels that still hold there.
        """
        return self._database.execute(
            """
            SELECT image, concept, state, IIF(disputed, 'disputed', IIF(kind = 'single', 'decision', kind)), reader,
                made_at, run, score, suggested, blind, saw_others
            FROM current_decisions JOIN edits ON id = edit
            UNION ALL
            SELECT image, IFNULL(merged_into, id), IIF(MIN(unsure), 'unsure', 'present'), 'imported',
                NULL, NULL, NULL, NULL, NULL, NULL, NULL
            FROM labels JOIN concepts ON id = concept
            WHERE unsure < 2 AND image IN (SELECT image FROM current_decisions
                EXCEPT SELECT image FROM current_decisions WHERE concept = -1)
            AND NOT EXISTS (SELECT 1 FROM current_decisions
                WHERE image = labels.image AND concept = IFNULL(merged_into, id))
            GROUP BY 1, 2
            ORDER BY image, concept
            """
        ).fetchall()


def _event(
    saw: str | None, marks: str | None, time: int, reader: str, concept: int, state: State, *rest: Any
) -> DecisionEvent:
    event = DecisionEvent(time, reader, concept, state, json.loads(saw) if saw else {}, *rest)
    return event._replace(marks=marks_from_stored(marks)) if marks else event


def _is_own(event: DecisionEvent, reader: str | None) -> bool:
    return reader in (None, event.reader) and event.kind != "unseen"
