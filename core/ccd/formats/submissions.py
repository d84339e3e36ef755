"""Writing, reading and checking submissions. These files are for a program that forgives nothing."""

import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted

from ccd.base.errors import DAMAGED_ZIP, UserError
from ccd.base.text import counted, examples
from ccd.domain.concepts import is_cui
from ccd.formats.columns import Role, role_of
from ccd.formats.editions import EDITIONS, HEADER, NAME_IN_ZIP, Edition
from ccd.formats.tables import check_size

_BYTE_ORDER_MARK = "\ufeff"
_SEPARATOR_NAMES = {",": "a comma", "|": "a vertical bar", "\t": "a tab"}


@dataclass(frozen=True)
class SubmissionFile:
    """`members` lists what the zip holds, and is None for a bare file."""

    data: bytes
    members: list[str] | None = None


def render(rows: Iterable[tuple[str, Sequence[str]]], edition: Edition) -> bytes:
    lines = [HEADER] if edition.header == "required" else []
    lines += [f"{image}{edition.after_id}{edition.between_concepts.join(codes)}" for image, codes in rows]
    return "".join(f"{line}\n" for line in lines).encode()


def read_submission(path: Path) -> SubmissionFile:
    if path.suffix.lower() != ".zip":
        check_size(path, path.stat().st_size)
        return SubmissionFile(path.read_bytes())
    try:
        with zipfile.ZipFile(path) as archive:
            files = [member for member in archive.infolist() if not member.is_dir()]
            if not files:
                raise UserError(f"{path} is an empty zip. It must hold {NAME_IN_ZIP}.")
            member = max(files, key=lambda file: (file.filename == NAME_IN_ZIP, file.file_size))
            check_size(path, member.file_size)
            return SubmissionFile(archive.read(member), archive.namelist())
    except DAMAGED_ZIP as error:
        raise UserError(f"{path} cannot be unpacked ({error}). Zip the submission again.") from error


def find_problems(submission: SubmissionFile, edition: Edition, ids: Sequence[str] | None = None) -> list[str]:
    """All that the organisers would refuse or mis-score. `ids` are the expected images, in their order."""
    problems = []
    members = submission.members
    if members is not None and (len(members) > 1 or (edition.strict and members != [NAME_IN_ZIP])):
        problems.append(f"The zip must hold only {NAME_IN_ZIP}, but holds {examples(members)}.")
    try:
        text = submission.data.decode()
    except UnicodeDecodeError:
        return [*problems, "The file is not UTF-8. Save it as UTF-8 without a byte-order mark."]
    if text.startswith(_BYTE_ORDER_MARK):
        problems.append("The file starts with a byte-order mark. Save it as plain UTF-8.")
    lines = list(enumerate(text.removeprefix(_BYTE_ORDER_MARK).splitlines(), 1))

    first = lines[0][1] if lines else ""
    has_header = role_of(first.replace("\t", ",").replace("|", ",").split(",")[0]) is Role.IMAGE
    if edition.header == "none" and has_header:
        problems.append(f"Line 1: {edition.name} takes no header. Delete the line.")
    elif first != HEADER and (has_header or edition.header == "required"):
        problems.append(f"Line 1: the header must be exactly {HEADER}")

    images = []
    for number, line in lines[has_header:]:
        if line.strip() or edition.strict:
            problems += (f"Line {number}: {problem}" for problem in _row_problems(line, edition))
        if line.strip():
            images.append(line.partition(edition.after_id)[0].strip())
    return [*problems, *_id_problems(images, ids, in_order=edition.strict)]


def _row_problems(line: str, edition: Edition) -> Iterator[str]:
    if not line.strip():
        yield "the line is blank. Delete it."
        return
    image, separator, rest = line.partition(edition.after_id)
    if not separator:
        yield f"{_SEPARATOR_NAMES[edition.after_id]} must follow the id, even with no concepts."
        return
    if not image.strip():
        yield "the image id is missing."
    parts = rest.split(edition.between_concepts) if rest else []
    if image != image.strip() or (edition.strict and any(part != part.strip() for part in parts)):
        yield "there are spaces around an id or a concept. Delete them."
    codes = [part.strip() if edition.strict else part.strip().upper() for part in parts]
    if "" in codes:
        yield f'a stray "{edition.between_concepts}" would be scored as a wrong concept. Delete it.'
    if odd := [code for code in codes if code and not is_cui(code)]:
        yield f'"{odd[0][:60]}" is not a CUI (C and digits, with "{edition.between_concepts}" between two).'
    if repeated := [code for code, count in Counter(codes).items() if code and count > 1]:
        yield f"{examples(repeated)} must stand only once."
    if len(codes) > edition.most_concepts:
        yield f"{len(codes)} concepts, where the most is {edition.most_concepts}."


def id_mismatches(images: Sequence[str], expected: Sequence[str] | None) -> Iterator[str]:
    if not images:
        yield "The file has no rows."
    if repeated := [image for image, count in Counter(images).items() if count > 1]:
        yield f"Each id must stand once, but these are repeated: {examples(repeated)}."
    if expected is not None:
        given, wanted = set(images), set(expected)
        if missing := [image for image in expected if image not in given]:
            yield f"No row for {counted(len(missing), 'id')}: {examples(missing)}."
        if unknown := [image for image in images if image not in wanted]:
            yield f"{counted(len(unknown), 'unknown id')}: {examples(unknown)}."


def _id_problems(images: list[str], expected: Sequence[str] | None, in_order: bool) -> list[str]:
    problems = list(id_mismatches(images, expected))
    if in_order and not problems:
        order = natsorted(images) if expected is None else expected
        rule = (
            "natural order (_2 before _10), unless an id file gives another" if expected is None else "the ids' order"
        )
        for image, due in zip(images, order, strict=True):
            if image != due:
                return [f"Rows must be in {rule}: {image} stands where {due} is due."]
    return problems


def editions_passed(submission: SubmissionFile, ids: Sequence[str] | None) -> list[str]:
    return [name for name, edition in EDITIONS.items() if not find_problems(submission, edition, ids)]
