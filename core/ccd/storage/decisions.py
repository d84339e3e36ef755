"""People's decisions: a layer of their own, which nothing upstream writes to."""

import json
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from ccd.domain.labels import State
from ccd.domain.opinions import WHOLE_IMAGE, DecisionEvent, Merges, current_decisions, is_disputed, merged, outcome
from ccd.domain.review import Annotations, BulkEdit, Edit, Status
from ccd.storage.database import next_logical_time, now, transaction


class DecisionLog:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def record(self, edit: Edit | BulkEdit, reader: str, blind: bool = False) -> int:
        """Returns the edit's number, once it is on disk."""
        parts, kind = (edit.parts, edit.kind) if isinstance(edit, BulkEdit) else ((edit,), "single")
        with transaction(self._database):
            ((number,),) = self._database.execute(
                "INSERT INTO edits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0) RETURNING id",
                (uuid.uuid4().hex, reader, now(), next_logical_time(self._database), parts[0].run, kind, blind),
            )
            rows: list[tuple] = []
            for part in parts:
                saw = saw_to_stored(part.saw)
                rows += [(part.image, number, d.concept, d.state, d.score, d.suggested, saw) for d in part.decisions]
                if part.confirmed is not None:
                    state = State.PRESENT if part.confirmed else State.UNDECIDED
                    rows.append((part.image, number, WHOLE_IMAGE, state, None, False, saw))
            self._database.executemany("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            self.settle(part.image for part in parts)
        return number

    def set_undone(self, number: int, undone: bool) -> None:
        with transaction(self._database):
            self._database.execute(
                "UPDATE edits SET undos = undos + 1 WHERE id = ? AND undos % 2 != ?", (number, undone)
            )
            self.settle(at for (at,) in self._database.execute("SELECT image FROM decisions WHERE edit = ?", (number,)))

    def settle(self, images: Iterable[int]) -> None:
        """Works out what stands on these images. Call it in the transaction that changes their log."""
        chosen, merges = sorted(set(images)), self.merges()
        rows = []
        for image, events in self.events(chosen):
            for concept, remaining in current_decisions(
                events, merges, self._labelled(image) if merges else set()
            ).items():
                last = remaining[-1]
                seen = last.score, last.suggested, bool(last.saw)
                rows.append((image, concept, outcome(remaining), last.edit, *seen, is_disputed(remaining)))
        self._database.execute(
            "DELETE FROM standing WHERE image IN (SELECT value FROM json_each(?))", (json.dumps(chosen),)
        )
        self._database.executemany("INSERT INTO standing VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def merges(self) -> Merges:
        rows = self._database.execute("SELECT id, merged_into, merged_at FROM concepts WHERE merged_into IS NOT NULL")
        return {concept: (target, logical_time) for concept, target, logical_time in rows}

    def events(self, images: list[int] | None = None) -> Iterator[tuple[int, list[DecisionEvent]]]:
        """The log of these images, or of all, without what was undone."""
        where = "" if images is None else "AND image IN (SELECT value FROM json_each(:images))"
        rows = self._database.execute(
            "SELECT image, saw, tick, reader, concept, state, kind, edit, score, suggested FROM decisions"
            f" JOIN edits ON id = edit WHERE undos % 2 = 0 {where} ORDER BY image, tick, uid",
            {"images": json.dumps(images)},
        ).fetchall()
        return ((image, [_event(*row[1:]) for row in own]) for image, own in groupby(rows, lambda row: row[0]))

    def _events_on(self, image: int) -> list[DecisionEvent]:
        return next(self.events([image]), (image, []))[1]

    def _labelled(self, image: int) -> set[int]:
        return {
            concept for (concept,) in self._database.execute("SELECT concept FROM labels WHERE image = ?", (image,))
        }

    def annotations(self, image: int, reader: str | None = None, blind: bool = False) -> Annotations:
        """As this reader sees them. A blind one sees only their own, and no imported labels."""
        events = [event for event in self._events_on(image) if not blind or event.reader == reader]
        merges, labelled = self.merges(), set() if blind else self._labelled(image)
        decided = current_decisions(events, merges, labelled)
        others = {c for c, held in decided.items() if is_disputed(held) or not any(_is_own(w, reader) for w in held)}
        disputes = {
            concept: ", ".join(f"{event.reader} {event.state}" for event in held)
            for concept, held in decided.items()
            if is_disputed(held)
        }
        confirmations = decided.pop(WHOLE_IMAGE, [])
        ((has_row, changed_at),) = self._database.execute(
            "SELECT has_label_row, changed_at FROM images WHERE id = ?", (image,)
        )
        imported = {merged(concept, merges) for concept in labelled} if has_row and not blind else None
        is_stale = bool(changed_at and events and events[0].logical_time < changed_at) and not any(
            w.logical_time > changed_at for w in confirmations
        )
        states = {concept: outcome(held) for concept, held in decided.items()}
        saw = {event.reader: event.logical_time for event in events if reader not in (None, event.reader)}
        return Annotations(imported, states, bool(confirmations), others, disputes, is_stale, saw)

    def cells(self, state: State) -> np.ndarray:
        """(image, concept) pairs."""
        rows = self._database.execute("SELECT image, concept FROM standing WHERE state = ? AND concept >= 0", (state,))
        return np.fromiter(rows, (np.int32, 2))

    def statuses(self, image_count: int, only_of: str | None = None) -> np.ndarray:
        """Of all readers together, or of one."""
        statuses = np.full(image_count, Status.UNSEEN, np.int8)
        query = "SELECT image, MIN(concept) FROM standing WHERE image < :count GROUP BY image"
        if only_of is not None:
            query = """
                SELECT image, MIN(concept) FROM (
                    SELECT image, concept, state, MAX(tick) FROM decisions JOIN edits ON id = edit
                    WHERE reader = :reader AND undos % 2 = 0 AND image < :count GROUP BY image, concept
                ) WHERE state != 'undecided' GROUP BY image"""
        found = np.fromiter(self._database.execute(query, {"reader": only_of, "count": image_count}), (np.int64, 2))
        statuses[found[:, 0]] = np.where(found[:, 1] == WHOLE_IMAGE, Status.CONFIRMED, Status.STARTED)
        return statuses

    def disputed(self, concept: int | None = None) -> list[int]:
        query = "SELECT DISTINCT image FROM standing WHERE disputed AND IFNULL(concept = ?, 1)"
        return [image for (image,) in self._database.execute(query, (concept,))]

    def history(self, image: int) -> list[tuple]:
        """(time, reader, concept, state, kind, blind, run, saw others, undone) for all that was ever said of it."""
        return self._database.execute(
            "SELECT made_at, reader, concept, state, kind, blind, run, saw IS NOT NULL, undos % 2 FROM decisions"
            " JOIN edits ON id = edit WHERE image = ? ORDER BY tick, concept = -1, concept",
            (image,),
        ).fetchall()

    def provenance(self) -> list[tuple]:
        """(image, concept, state, source, reader, time, run, score, suggested, blind, saw others) for all that stands.

        That is on reviewed images, with the imported labels that still hold there.
        """
        return self._database.execute(
            """
            SELECT image, concept, state, IIF(disputed, 'disputed', IIF(kind = 'single', 'decision', kind)), reader,
                made_at, run, score, suggested, blind, saw_others
            FROM standing JOIN edits ON id = edit
            UNION ALL
            SELECT DISTINCT image, IFNULL(merged_into, id), 'present', 'imported',
                NULL, NULL, NULL, NULL, NULL, NULL, NULL
            FROM labels JOIN concepts ON id = concept
            WHERE image IN (SELECT image FROM standing EXCEPT SELECT image FROM standing WHERE concept = -1)
            AND NOT EXISTS (SELECT 1 FROM standing WHERE image = labels.image AND concept = IFNULL(merged_into, id))
            ORDER BY image, concept
            """
        ).fetchall()


def saw_to_stored(saw: Mapping[str, int]) -> str | None:
    return json.dumps(saw) if saw else None


def saw_from_stored(stored: str | None) -> dict[str, int]:
    return json.loads(stored) if stored else {}


def _event(saw: str | None, logical_time: int, reader: str, concept: int, state: State, *rest: Any) -> DecisionEvent:
    return DecisionEvent(logical_time, reader, concept, state, saw_from_stored(saw), *rest)


def _is_own(event: DecisionEvent, reader: str | None) -> bool:
    return reader in (None, event.reader) and event.kind != "unseen"
