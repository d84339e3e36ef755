"""People's decisions: a layer of their own, which nothing upstream writes to."""

import sqlite3
import uuid

import numpy as np

from core.labels import State
from core.project.database import now, transaction
from core.review import Edit, Findings, Status


class DecisionLog:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def record(self, edit: Edit, reader: str) -> int:
        """Returns the edit's number, once it is on disk."""
        with transaction(self._database):
            ((number,),) = self._database.execute(
                "INSERT INTO edits (uid, reader, made_at, run) VALUES (?, ?, ?, ?) RETURNING id",
                (uuid.uuid4().hex, reader, now(), edit.run),
            )
            self._database.executemany(
                "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?)",
                [(edit.image, d.concept, number, d.state, d.score, d.suggested) for d in edit.decisions],
            )
            if edit.confirmed is not None:
                self._database.execute(
                    "INSERT INTO confirmations VALUES (?, ?, ?)", (edit.image, number, edit.confirmed)
                )
        return number

    def set_undone(self, number: int, undone: bool) -> None:
        with transaction(self._database):
            self._database.execute("UPDATE edits SET undone_at = ? WHERE id = ?", (now() if undone else None, number))

    def findings(self, image: int) -> Findings:
        def rows(query: str) -> list[tuple]:
            return self._database.execute(query, (image,)).fetchall()

        has_row = rows("SELECT 1 FROM images WHERE id = ? AND has_label_row")
        imported = {concept for (concept,) in rows("SELECT concept FROM labels WHERE image = ?")}
        decided = rows("SELECT concept, state FROM standing_decisions WHERE image = ? ORDER BY edit, concept")
        return Findings(
            imported if has_row else None,
            {concept: State(state) for concept, state in decided},
            bool(rows("SELECT 1 FROM standing_confirmations WHERE image = ?")),
        )

    def cells(self, state: State) -> list[tuple[int, int]]:
        return self._database.execute(
            "SELECT image, concept FROM standing_decisions WHERE state = ?", (state,)
        ).fetchall()

    def statuses(self, image_count: int) -> np.ndarray:
        statuses = np.full(image_count, Status.UNSEEN, np.int8)
        for view, status in (("standing_decisions", Status.STARTED), ("standing_confirmations", Status.CONFIRMED)):
            statuses[[image for (image,) in self._database.execute(f"SELECT DISTINCT image FROM {view}")]] = status
        return statuses

    def provenance(self) -> list[tuple]:
        """(image, concept, state, source, reader, time, run, score, suggested) for all that holds of reviewed images.

        A confirmation has no concept.
        """
        return self._database.execute(
            """
            SELECT image, NULL AS concept, 'confirmed', 'confirmation', reader, made_at, run, NULL, NULL
            FROM standing_confirmations
            UNION ALL
            SELECT image, concept, state, 'decision', reader, made_at, run, score, suggested FROM standing_decisions
            UNION ALL
            SELECT image, concept, 'present', 'imported', NULL, NULL, NULL, NULL, NULL FROM labels
            WHERE image IN (SELECT image FROM standing_decisions EXCEPT SELECT image FROM standing_confirmations)
            AND (image, concept) NOT IN (SELECT image, concept FROM standing_decisions)
            ORDER BY image, concept
            """
        ).fetchall()
