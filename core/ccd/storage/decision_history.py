"""The whole log of decisions, as rows of a table."""

import sqlite3

HISTORY_COLUMNS = (
    "image",
    "concept",
    "state",
    "reader",
    "time",
    "kind",
    "run",
    "score",
    "suggested",
    "blind",
    "undone",
)


def whole_history(database: sqlite3.Connection, image_count: int) -> list[tuple]:
    """Returns a row of HISTORY_COLUMNS for each decision on the first `image_count` images, oldest first."""
    return database.execute(
        "SELECT image, concept, state, reader, made_at, kind, run, score, suggested, blind, undos % 2 FROM decisions"
        " JOIN edits ON id = edit WHERE image < ? ORDER BY logical_time, uid, image, concept = -1, concept",
        (image_count,),
    ).fetchall()
