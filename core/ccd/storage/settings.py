"""Named values that belong to a project."""

import json
import sqlite3
from typing import Any


class Settings:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, name: str, default: Any = None) -> Any:
        row = self._database.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def update(self, **values: Any) -> None:
        rows = [(name, json.dumps(value)) for name, value in values.items()]
        self._database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
