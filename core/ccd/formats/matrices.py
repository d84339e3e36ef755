"""Scores and features made elsewhere, by image id."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ccd.base.errors import DAMAGED_ZIP
from ccd.base.progress import Progress
from ccd.base.text import counted, examples
from ccd.domain.concepts import clean_code, concept_key
from ccd.domain.image_ids import ImageIndex
from ccd.domain.privacy import IdentifyingError, table_title
from ccd.formats.columns import Layout, Role, find_header, role_of
from ccd.formats.id_column import headed_id_column
from ccd.formats.tables import Row, Table, check_unpacked_size, parse_number, read_table, table_error

MOST_ARRAY_BYTES = 20_000_000_000


@dataclass(frozen=True)
class Matrix:
    """float32 ids × columns. Only scores have `concepts`."""

    path: Path
    ids: list[str]
    values: np.ndarray
    concepts: list[str]

    def rows_of(self, names: Sequence[str], index: ImageIndex, progress: Progress) -> np.ndarray:
        """For each image its row, or −1. Notices call images by `names`, and quote no id of an archive."""
        rows, unknown = np.full(len(names), -1), []
        for row, image_id in enumerate(self.ids):
            images = index.find(image_id)
            if len(images) > 1:
                rest = f"may be any of {len(images)} images. Write its path."
                raise table_error(self.path, f': "{image_id}" {rest}', f": the id in row {row + 1} {rest}")
            if images and rows[images[0]] >= 0:
                rest = " has two rows for {}. Keep one."
                raise table_error(self.path, rest.format(f'"{image_id}"'), rest.format(names[images[0]]))
            rows[images] = row
            unknown += [] if images else [f"row {row + 1}" if index.has_aliases else image_id]
        if len(unknown) == len(self.ids):
            cause = "No id in {} names an image of this project."
            raise IdentifyingError(
                f"{cause.format(self.path)} It begins: {examples(self.ids)}.",
                cause.format(table_title(self.path, "the file")),
            )
        if unknown:
            progress.notice(f"Left out {counted(len(unknown), 'row')} with no image: {examples(unknown)}.")
        if missing := [names[image] for image in np.flatnonzero(rows < 0).tolist()]:
            progress.notice(f"The file has no row for {counted(len(missing), 'image')}: {examples(missing)}.")
        return rows


def read_features(path: Path) -> Matrix:
    if path.suffix.lower() == ".npz":
        return _read_arrays(path, "features")
    table = read_table(path)
    layout = find_header(table, Role.IMAGE)
    if not layout.headings and layout.rows and not _is_data(layout.rows[0]):
        layout = Layout(layout.rows[0].cells, layout.rows[1:])
    return _read_wide(table, layout)


def read_scores(path: Path) -> Matrix:
    matrix = _read_arrays(path, "scores") if path.suffix.lower() == ".npz" else _read_score_table(read_table(path))
    if len(set(map(concept_key, matrix.concepts)) - {""}) != matrix.values.shape[1]:
        raise table_error(path, " must name each column's concept once: in a header, or in the array concepts.")
    if len(outside := np.argwhere((matrix.values < 0) | (matrix.values > 1))):
        row, column = outside[0]
        rest = (
            f"has {matrix.values[row, column]:g} for {matrix.concepts[column]}."
            " Scores must lie from 0 to 1; put logits through a sigmoid first."
        )
        raise table_error(path, f": {matrix.ids[row]} {rest}", f": row {row + 1} {rest}")
    return matrix


def _read_arrays(path: Path, name: str) -> Matrix:
    try:
        check_unpacked_size(path, MOST_ARRAY_BYTES)
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            ids, values = arrays["ids"].astype(str).ravel().tolist(), arrays[name].astype(np.float32)
            concepts = arrays["concepts"].astype(str).ravel().tolist() if name == "scores" else []
    except (*DAMAGED_ZIP, KeyError, ValueError, TypeError) as error:
        needed = "ids, concepts and scores" if name == "scores" else "ids and features"
        rest = f" must hold the arrays {needed}, as text and numbers, not objects"
        raise table_error(path, f"{rest} ({error}).", f"{rest}.") from error
    if values.ndim != 2 or len(values) != len(ids) or not values.size:
        raise table_error(path, f": {name} has the shape {values.shape}, but needs a row for each of {len(ids):,} ids.")
    if len(broken := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        rest = "has a value that is not a finite number."
        raise table_error(path, f": the row of {ids[broken[0]]} {rest}", f": row {broken[0] + 1} {rest}")
    return Matrix(path, ids, values, [clean_code(code) for code in concepts])


def _read_score_table(table: Table) -> Matrix:
    layout = find_header(table, Role.IMAGE)
    if not layout.headings and layout.rows:
        layout = Layout(layout.rows[0].cells, layout.rows[1:])
    concept_column, id_column = layout.column(Role.CONCEPTS), headed_id_column(layout) or 0
    score_column = layout.column(Role.SCORE)
    if concept_column is None or score_column is None:
        return _read_wide(table, layout)
    ids: dict[str, int] = {}
    concepts: dict[str, tuple[int, str]] = {}
    cells: dict[tuple[int, int], float] = {}
    for row in layout.rows:
        code = clean_code(row.cell(concept_column))
        if not (code and row.cell(id_column)):
            raise table.error(row, "the image or the concept is missing. Fill it in or delete the row.")
        cell = (
            ids.setdefault(row.cell(id_column), len(ids)),
            concepts.setdefault(concept_key(code), (len(concepts), code))[0],
        )
        if cell in cells:
            raise table.error(row, f"the image has a second score for {code}. Keep one.")
        cells[cell] = _numbers(table, row, [score_column])[0]
    if not cells:
        raise table_error(table.path, " has no rows.")
    values = np.zeros((len(ids), len(concepts)), np.float32)
    values[tuple(np.array(list(cells)).T)] = list(cells.values())
    return Matrix(table.path, list(ids), values, [code for _, code in concepts.values()])


def _read_wide(table: Table, layout: Layout) -> Matrix:
    if not layout.rows:
        raise table_error(table.path, " has no rows.")
    id_column = headed_id_column(layout) or 0
    if layout.headings:
        beside = (Role.IMAGE, Role.SPLIT, Role.PATIENT, Role.STUDY, Role.PROSE)
        columns = [at for at, heading in enumerate(layout.headings) if heading and role_of(heading) not in beside]
    else:
        columns = list(range(max(at + 1 for row in layout.rows for at, cell in enumerate(row.cells) if cell)))
    # A column with no number at all holds notes.
    columns = [
        c for c in columns if c != id_column and any(parse_number(row.cell(c)) is not None for row in layout.rows)
    ]
    if not columns:
        raise table_error(table.path, " has no numbers beside its ids.")
    values = np.array([_numbers(table, row, columns) for row in layout.rows], np.float32)
    concepts = [clean_code(layout.headings[column]) for column in columns] if layout.headings else []
    return Matrix(table.path, [row.cell(id_column) for row in layout.rows], values, concepts)


def _is_data(row: Row) -> bool:
    """pandas heads its columns 0, 1, 2, which are numbers too."""
    counting = [str(at) for at in range(len(row.cells) - 1)]
    return (
        bool(row.cells[0])
        and row.cells[1:] != counting
        and any(parse_number(cell) is not None for cell in row.cells[1:])
    )


def _numbers(table: Table, row: Row, columns: list[int]) -> list[float]:
    numbers = []
    for column in columns:
        if (value := parse_number(row.cell(column))) is None:
            rest = f"in column {column + 1} is not a number."
            raise table.error(row, f'"{row.cell(column)}" {rest}', f"the cell {rest}")
        numbers.append(value)
    return numbers
