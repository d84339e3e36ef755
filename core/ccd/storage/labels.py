"""Imported labels, as their files gave them."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ccd.domain.concepts import Concept
from ccd.domain.labels import ImportedLabels, Truth, cell_matrix, on_rows, widened
from ccd.domain.opinions import Merges, merged
from ccd.storage.settings import Settings

_MOST_UNKNOWN_CELLS = 20_000_000
_PRESENT, _UNSURE, _UNKNOWN = range(3)
_COLUMN_CONCEPTS = "column_concepts"


@dataclass(frozen=True)
class LabelMatrices:
    """All imported labels, under the concepts that others were merged into. Each is of shape (images, concepts).

    `scopes` holds the columns of each image whose row came from a table of columns, and is empty for the others.
    `unlisted` holds what the lists of those others do not speak of.
    """

    present: csr_array
    unsure: csr_array
    scopes: csr_array
    unlisted: csr_array
    has_row: np.ndarray

    def truth(self, concept_count: int, decided: np.ndarray) -> Truth:
        """`decided` are the concepts that readers have found on some image."""
        present, unsure, scopes = (widened(cells, concept_count) for cells in (self.present, self.unsure, self.scopes))
        unlisted = widened(self.unlisted, concept_count)
        if not scopes.nnz:
            return Truth(present, scopes, unsure + unlisted, self.has_row, unlisted if unlisted.nnz else None)
        sizes, spoken_of = np.diff(scopes.indptr), np.zeros(concept_count, bool)
        spoken_of[present.indices] = spoken_of[scopes.indices] = True
        # A row on a few of the concepts would make its image look perfectly predicted, so it is only a partial label.
        is_complete = (sizes > 0) & (2 * sizes >= spoken_of.sum())
        spoken_of[decided] = True
        rows = np.flatnonzero(is_complete)
        # Of a very long vocabulary, concepts that no image has can be neither learnt nor judged, so they are left out.
        columns = np.flatnonzero(spoken_of | (len(rows) * concept_count <= _MOST_UNKNOWN_CELLS))
        every = cell_matrix(np.column_stack([rows.repeat(len(columns)), np.tile(columns, len(rows))]), present.shape)
        absent, unknown = on_rows(scopes, ~is_complete) > present + unsure, (every > scopes) + unlisted
        return Truth(present, absent, unsure + unknown, is_complete | (self.has_row & (sizes == 0)), unknown)


class LabelStore:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def of_image(self, image: int) -> ImportedLabels | None:
        """By the concepts that the files named, merged since or not. None for an image with no row."""
        ((has_row, scope),) = self._database.execute(
            "SELECT has_label_row, concepts FROM images LEFT JOIN label_scopes ON label_scopes.id = label_scope"
            " WHERE images.id = ?",
            (image,),
        )
        if not has_row:
            return None
        cells = self._database.execute("SELECT concept, unsure FROM labels WHERE image = ?", (image,)).fetchall()
        present, unsure, unknown = ({at for at, flag in cells if flag == wanted} for wanted in range(3))
        return ImportedLabels(present, unsure, scope and set(json.loads(scope)), unknown)

    def matrices(self, has_row: np.ndarray, concepts: Sequence[Concept]) -> LabelMatrices:
        kept = np.array([at if each.merged_into is None else each.merged_into for at, each in enumerate(concepts)], int)
        shape = len(has_row), len(concepts)
        images, codes = np.divmod(self._numbers("(image << 18) + (concept << 2) + unsure FROM labels"), 1 << 18)
        cells = np.column_stack([images, kept[codes >> 2]])
        present, unsure, unknown = (cell_matrix(cells[codes & 3 == flag], shape) for flag in range(3))
        return LabelMatrices(present, unsure > present, self._scopes(kept, shape), unknown > present + unsure, has_row)

    def _scopes(self, kept: np.ndarray, shape: tuple[int, int]) -> csr_array:
        stored = self._database.execute("SELECT id, concepts FROM label_scopes").fetchall()
        if not stored:
            return cell_matrix([], shape)
        cells = [(scope, kept[concept]) for scope, concepts in stored for concept in json.loads(concepts)]
        # Ids of scopes count from 1, which leaves row 0 empty for the images that have none.
        by_scope = cell_matrix(cells, (max(scope for scope, _ in stored) + 1, shape[1]))
        return by_scope[self._numbers("IFNULL(label_scope, 0) FROM (SELECT label_scope FROM images ORDER BY id)")]

    def _numbers(self, selection: str) -> np.ndarray:
        """Rows joined by SQLite and split by NumPy are read some ten times faster than rows one by one."""
        expression, _, source = selection.partition(" FROM ")
        ((joined,),) = self._database.execute(f"SELECT group_concat({expression}) FROM {source}")
        return np.fromstring(joined or "", np.int64, sep=",")

    def replace(self, labels: Mapping[int, ImportedLabels], merges: Merges) -> None:
        """Replaces what each row speaks of, and keeps the rest. The caller holds the transaction."""
        execute, scope_ids = self._database.execute, dict[frozenset[int], int]()
        labelled = set(self._numbers("id FROM images WHERE has_label_row").tolist())
        rows, in_columns = {}, self._settle_column_concepts(labels)
        for image, new in labels.items():
            if new.scope is None:
                kept = in_columns - new.columns
                rows[image] = _keeping(kept, new, self.of_image(image) if image in labelled else None) if kept else new
            elif new.scope:
                rows[image] = _laid_over(new, self.of_image(image), merges) if image in labelled else new

        def scope_id(scope: Set[int] | None) -> int | None:
            if scope is not None and (key := frozenset(scope)) not in scope_ids:
                text = json.dumps(sorted(map(int, key)))
                execute("INSERT OR IGNORE INTO label_scopes VALUES (NULL, ?)", (text,))
                ((scope_ids[key],),) = execute("SELECT id FROM label_scopes WHERE concepts = ?", (text,))
            return None if scope is None else scope_ids[key]

        scopes = [(scope_id(row.scope), image) for image, row in rows.items()]
        self._database.executemany("DELETE FROM labels WHERE image = ?", ((image,) for image in labelled & rows.keys()))
        self._database.executemany("UPDATE images SET has_label_row = 1, label_scope = ? WHERE id = ?", scopes)
        cells = (
            (image, concept, flag)
            for image, row in rows.items()
            for flag, concepts in ((_PRESENT, row.present), (_UNSURE, row.unsure), (_UNKNOWN, row.unknown))
            for concept in concepts
        )
        self._database.executemany("INSERT OR IGNORE INTO labels VALUES (?, ?, ?)", cells)

    def _settle_column_concepts(self, labels: Mapping[int, ImportedLabels]) -> set[int]:
        """Returns the concepts that only tables of columns have found. The stored lists get the new ones as unknown."""
        settings, listed, tabled = Settings(self._database), set[int](), set[int]()
        earlier = set(settings.get(_COLUMN_CONCEPTS, []))
        for row in labels.values():
            if row.scope is None:
                listed.update(row.present - row.columns)
            tabled.update(row.present & (row.scope or row.columns))
        lists = "images WHERE has_label_row AND label_scope IS NULL"
        if new := tabled - listed - earlier:
            new -= set(self._numbers(f"DISTINCT concept FROM labels WHERE image IN (SELECT id FROM {lists})").tolist())
        for concept in new:
            self._database.execute(f"INSERT INTO labels SELECT id, ?, ? FROM {lists}", (concept, _UNKNOWN))
        if (now := (earlier | new) - listed) != earlier:
            settings.update(**{_COLUMN_CONCEPTS: sorted(map(int, now))})
        return now

    def unmatched_rows(self) -> list[tuple[str, int, str]]:
        """(file, line, id) for the rows of label files that named no image."""
        return self._database.execute("SELECT file, line, name FROM unmatched").fetchall()

    def replace_unmatched(self, files: Iterable[str], rows: Iterable[tuple[str, int, str]]) -> None:
        self._database.executemany("DELETE FROM unmatched WHERE file = ?", [(file,) for file in files])
        self._database.executemany("INSERT INTO unmatched VALUES (?, ?, ?)", rows)


def _laid_over(new: ImportedLabels, old: ImportedLabels | None, merges: Merges) -> ImportedLabels:
    assert old is not None and new.scope is not None
    # A column for a concept also speaks of those that were merged into it.
    present, unsure = (
        {concept for concept in concepts if new.scope.isdisjoint((concept, merged(concept, merges)))}
        for concepts in (old.present, old.unsure)
    )
    return ImportedLabels(
        present | new.present, unsure | new.unsure, old.scope and old.scope | new.scope, old.unknown - new.scope
    )


def _keeping(concepts: Set[int], new: ImportedLabels, old: ImportedLabels | None) -> ImportedLabels:
    """A new list, with whatever was known of these concepts before."""
    if old is None:
        return ImportedLabels(new.present, new.unsure, None, concepts)
    unknown = concepts & old.unknown if old.scope is None else concepts - old.scope
    return ImportedLabels(new.present | (old.present & concepts), new.unsure | (old.unsure & concepts), None, unknown)
