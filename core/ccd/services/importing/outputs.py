"""Telling a detector's output from true labels by its name and form, where it is not in the log of exports."""

from collections.abc import Sequence
from pathlib import Path

from ccd.domain.image_ids import ImageIndex, stem
from ccd.domain.splits import Split, split_in_folders, split_in_id, split_named, words_of
from ccd.formats.columns import Role, find_header
from ccd.formats.tables import Table

_SAMPLE = 200
_OUTPUT_WORDS = {"submission", "submissions", "prediction", "predictions", "predicted", "pred", "preds", "suggestions"}
_OUTPUT_WORDS |= {"reviewed", "scores"}
_LIKELY_OUTPUT_WORDS = {"result", "results", "output", "out", "run", "export"}
_LABEL_WORDS = {"labels", "concepts", "cuis"}
_TRUTH_WORDS = _LABEL_WORDS | {"label", "truth", "groundtruth", "gt", "annotations", "findings", "ids", "list"}
_SUBMISSION_HEADINGS: tuple[list[str], ...] = [], ["ID", "CUIs"], ["ID", "Concepts"]
_CASE_HEADINGS = ["ID", "position", "frame", "split"]


def is_named_as_output(path: Path) -> bool:
    return not _OUTPUT_WORDS.isdisjoint(words_of(path.stem))


def is_named_as_labels(path: Path) -> bool:
    return not is_named_as_output(path) and not _LABEL_WORDS.isdisjoint(words_of(path.stem))


def looks_like_export(table: Table, index: ImageIndex, other_tables: Sequence[Path]) -> bool:
    layout, words = find_header(table, Role.IMAGE), set(words_of(table.path.stem))
    if layout.columns(Role.STATE) or layout.columns(Role.SCORE) or layout.headings[:4] == _CASE_HEADINGS:
        return True
    if is_named_as_output(table.path):
        return layout.column(Role.PATIENT) is None
    is_two_columns = max((len(row.cells) for row in layout.rows[:_SAMPLE]), default=0) == 2
    if layout.headings not in _SUBMISSION_HEADINGS or not is_two_columns or words & _TRUTH_WORDS:
        return False
    if words & _LIKELY_OUTPUT_WORDS:
        return True
    # True labels of test images are called so, or are called as those of the other splits are.
    name = _without_splits(table.path)
    if not name or any(path != table.path and _without_splits(path) == name for path in other_tables):
        return False
    paths = [index.paths[at] for row in layout.rows[:_SAMPLE] for at in index.find(row.cell(0))[:1]]
    return bool(paths) and all((split_in_folders(path) or split_in_id(stem(path))) is Split.TEST for path in paths)


def _without_splits(path: Path) -> list[str]:
    return [word for word in words_of(path.stem) if not split_named([word])]
