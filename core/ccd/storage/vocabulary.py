"""The project's concepts: adding, editing and merging them."""

import sqlite3
from collections.abc import Sequence

from ccd.base.errors import UserError
from ccd.domain.concepts import Concept, check_concept_count, clean_code, concept_key, is_cui
from ccd.domain.metrics import SECONDARY_CONCEPTS
from ccd.storage.decisions import DecisionLog
from ccd.storage.transactions import next_logical_time, transaction

MOST_CODE_LETTERS = 1000


class Vocabulary:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def concepts(self) -> list[Concept]:
        rows = self._database.execute(
            "SELECT code, name, synonyms, definition, is_umls, merged_into FROM concepts ORDER BY id"
        )
        return [
            Concept(code, name, tuple(synonyms.splitlines()), definition, bool(is_umls), target)
            for code, name, synonyms, definition, is_umls, target in rows
        ]

    def keys(self) -> dict[str, int]:
        """Each concept's id by the key of every code that it has had."""
        return dict(self._database.execute("SELECT key, concept FROM concept_keys"))

    def creation_times(self) -> list[int]:
        """The logical time at which each concept came into this copy of the project."""
        return [time for (time,) in self._database.execute("SELECT created_at FROM concepts ORDER BY id")]

    def add(self, concepts: Sequence[Concept]) -> list[int]:
        """The ids of the concepts with these codes. Missing ones are made, and nameless ones take the name."""
        with transaction(self._database):
            ids, ((count,),) = self.keys(), self._database.execute("SELECT COUNT(*) FROM concepts")
            new = {concept_key(each.code): clean_code(each.code) for each in reversed(concepts)}
            codes = [new[key] for key in dict.fromkeys(concept_key(each.code) for each in concepts) if key not in ids]
            check_concept_count(count + len(codes))
            if any(not 0 < len(code) <= MOST_CODE_LETTERS for code in codes):
                raise UserError(f"A concept must have from 1 to {MOST_CODE_LETTERS:,} letters. Check what was given.")
            time = next_logical_time(self._database)
            rows = [(at, code, code in SECONDARY_CONCEPTS, time) for at, code in enumerate(codes, count)]
            self._database.executemany(
                "INSERT INTO concepts (id, code, name, is_umls, created_at) VALUES (?, ?, '', ?, ?)", rows
            )
            added = {concept_key(code): at for at, code, *_ in rows}
            self._database.executemany("INSERT INTO concept_keys VALUES (?, ?)", added.items())
            ids |= added
            names = [(each.name, ids[concept_key(each.code)]) for each in concepts if each.name]
            self._database.executemany("UPDATE concepts SET name = ? WHERE id = ? AND name = ''", names)
        return [ids[concept_key(each.code)] for each in concepts]

    def edit(self, at: int, concept: Concept) -> None:
        """An old code goes on meaning the concept, in label files and in other readers' files."""
        code, synonyms = clean_code(concept.code), dict.fromkeys(filter(None, map(clean_code, concept.synonyms)))
        if not 0 < len(code) <= MOST_CODE_LETTERS:
            raise UserError(f"A code must have from 1 to {MOST_CODE_LETTERS:,} letters.")
        if concept.is_umls and not is_cui(code):
            raise UserError(f'"{code}" is not a CUI, so it cannot be marked as from UMLS.')
        with transaction(self._database):
            self._database.execute("INSERT OR IGNORE INTO concept_keys VALUES (?, ?)", (concept_key(code), at))
            if not self._database.execute(
                "SELECT 1 FROM concept_keys WHERE key = ? AND concept = ?", (concept_key(code), at)
            ).fetchall():
                raise UserError(f'Another concept has, or had, the code "{code}". Merge the two, or choose another.')
            self._database.execute(
                "UPDATE concepts SET code = ?, name = ?, synonyms = ?, definition = ?, is_umls = ? WHERE id = ?",
                (
                    code,
                    " ".join(concept.name.split()),
                    "\n".join(synonyms),
                    concept.definition.strip(),
                    concept.is_umls,
                    at,
                ),
            )

    def merge(self, concept: int, target: int) -> None:
        """The log keeps each decision as it was made. Only what they come to changes."""
        with transaction(self._database):
            concepts, execute = self.concepts(), self._database.execute
            if concept == target or any(concepts[at].merged_into is not None for at in (concept, target)):
                raise UserError("Choose two different concepts to merge.")
            old, kept = concepts[concept], concepts[target]
            values = {"old": concept, "kept": target, "time": next_logical_time(self._database)}
            execute(
                "UPDATE concepts SET merged_into = :kept, merged_at = :time WHERE :old IN (id, merged_into)", values
            )
            synonyms = (*kept.synonyms, old.title, old.code, *old.synonyms)
            self.edit(target, Concept(kept.code, kept.name, synonyms, kept.definition or old.definition, kept.is_umls))
            query = "SELECT image FROM decisions JOIN concepts ON id = concept WHERE :kept IN (id, merged_into)"
            DecisionLog(self._database).settle(image for (image,) in execute(query, values))
