"""Checking and scoring anyone's submission file, with no project."""

from dataclasses import dataclass
from pathlib import Path

from ccd.base.errors import UserError
from ccd.domain.concepts import concept_key
from ccd.domain.metrics import challenge_f1, secondary_f1
from ccd.formats.columns import Role, find_header
from ccd.formats.concept_lists import holds_cuis
from ccd.formats.editions import EDITIONS, Edition
from ccd.formats.image_tables import read_image_rows
from ccd.formats.submissions import editions_passed, find_problems, id_mismatches, read_submission
from ccd.formats.tables import Table, parse_table, read_table


@dataclass(frozen=True)
class CheckResult:
    format: str
    valid: bool
    problems: list[str]
    valid_as: list[str]


@dataclass(frozen=True)
class ChallengeScore:
    format: str
    images: int
    f1: float | None
    secondary_f1: float | None


def read_ids(path: Path) -> list[str]:
    ids = list(dict.fromkeys(row.image for row in read_image_rows(read_table(path))))
    if not ids:
        raise UserError(f"{path} holds no image ids. Write one id a line.")
    return ids


def check_submission(path: Path, edition: Edition, id_file: Path | None = None) -> CheckResult:
    submission = read_submission(path)
    ids = read_ids(id_file) if id_file else None
    problems = find_problems(submission, edition, ids)
    return CheckResult(edition.name, not problems, problems, editions_passed(submission, ids) if problems else [])


def score_submission(
    path: Path, truth_file: Path, manual_file: Path | None = None, edition: Edition | None = None
) -> ChallengeScore:
    """Without an `edition`, the rules are those of the newest one that separates its columns as the file does."""
    table = parse_table(path, read_submission(path).data)
    edition = edition or next(
        (edition for edition in EDITIONS.values() if edition.after_id == table.separator), next(iter(EDITIONS.values()))
    )
    rows = _submitted_lists(table)
    truth = _true_lists(truth_file)
    if problem := next(id_mismatches([image for image, _ in rows], list(truth)), None):
        raise UserError(f"{path} cannot be scored against {truth_file}. {problem}")
    predicted = dict(rows)
    f1 = challenge_f1(((predicted[image], true) for image, true in truth.items()), edition.counts_empty_truth)
    secondary = None
    if manual_file:
        manual = _true_lists(manual_file)
        if unknown := next((image for image in manual if image not in predicted), None):
            raise UserError(f"{manual_file} lists {unknown}, which {truth_file} does not. Give files of one split.")
        secondary = secondary_f1((predicted[image], true) for image, true in manual.items())
    return ChallengeScore(edition.name, len(truth), f1, secondary)


def _true_lists(path: Path) -> dict[str, set[str]]:
    lists: dict[str, set[str]] = {}
    for row in read_image_rows(read_table(path)):
        lists.setdefault(row.image, set()).update(map(concept_key, row.concepts or ()))
    if not lists:
        raise UserError(f"{path} holds no rows. Give the file of true labels.")
    return lists


def _submitted_lists(table: Table) -> list[tuple[str, set[str]]]:
    cells = {row.line: row.cell(1) for row in find_header(table, Role.IMAGE).rows}
    lists = []
    for row in read_image_rows(table):
        codes = [concept_key(code) for code in row.concepts or ()]
        if len(set(codes)) < len(codes):
            raise UserError(f"{table.path}, line {row.line}: a concept stands twice, which the organisers refuse.")
        cell = cells.get(row.line, "")
        # The organisers' script takes the nothing after a stray semicolon for one more, wrong, concept.
        if (holds_cuis(cell) or cell == ";") and not all(part.strip() for part in cell.split(";")):
            codes.append("")
        lists.append((row.image, set(codes)))
    return lists
