"""The log of decisions as a file, and merging such a file in. It names images only by alias and content."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from ccd.base.errors import UserError
from ccd.base.files import staged_file
from ccd.base.text import counted
from ccd.domain.concepts import Concept
from ccd.domain.labels import State
from ccd.domain.opinions import WHOLE_IMAGE
from ccd.formats.tables import check_size
from ccd.storage.backups import back_up
from ccd.storage.database import is_project, transaction
from ccd.storage.decisions import saw_from_stored, saw_to_stored
from ccd.storage.project import Project

FILE_FORMAT = 1
Count = Annotated[int, Field(ge=0, lt=2**62)]


class _Edit(BaseModel):
    uid: str
    reader: str
    made_at: str
    tick: Count
    run: str | None
    kind: Literal["single", "bulk", "unseen"]
    blind: bool
    undos: Count
    decisions: list[tuple[int, int, State, float | None, bool, dict[str, Count]]]
    """(image, concept, state, score, suggested, saw)."""


class _Log(BaseModel):
    """`images` are (alias, digest). `concepts` are (code, name, the keys of every code that it has had)."""

    ccd_decisions: int = Field(le=FILE_FORMAT)
    images: dict[int, tuple[str, str | None]]
    concepts: dict[int, tuple[str, str, list[str]]]
    edits: list[_Edit]


@dataclass(frozen=True)
class Merged:
    edits: int
    images: int
    unknown_images: int
    disputed_images: int
    same_name: list[str]

    def as_text(self) -> str:
        lines = [f"Merged {counted(self.edits, 'new or changed edit')} on {counted(self.images, 'image')}."]
        if self.disputed_images:
            lines.append(f"Readers differ on {counted(self.disputed_images, 'image')}.")
        if self.unknown_images:
            lines.append(
                f"This project lacks {counted(self.unknown_images, 'image')} of the file: add them, and merge again."
            )
        if self.same_name:
            lines.append(f"Both copies have decisions by {self.same_name[0]} on one image, so the later ones stand.")
        return " ".join(lines)


def _read_log(project: Project) -> _Log:
    execute, fields = project.database.execute, [name for name in _Edit.model_fields if name != "decisions"]
    with project.snapshot():
        edits: dict[int, dict[str, Any]] = {
            number: dict(zip(fields, values, strict=True), decisions=[])
            for number, *values in execute(f"SELECT id, {', '.join(fields)} FROM edits")
        }
        for number, saw, *values in execute("SELECT edit, saw, image, concept, state, score, suggested FROM decisions"):
            edits[number]["decisions"].append([*values, saw_from_stored(saw)])
        images = execute("SELECT id, alias, digest FROM images WHERE id IN (SELECT image FROM decisions)").fetchall()
        used = execute("SELECT id, code, name FROM concepts WHERE id IN (SELECT concept FROM decisions)")
        concepts: dict[int, tuple[str, str, list[str]]] = {at: (code, name, []) for at, code, name in used}
        for key, at in project.vocabulary.keys().items():
            concepts.get(at, ("", "", []))[2].append(key)
    named = {at: rest for at, *rest in images}
    return _Log.model_validate(
        {"ccd_decisions": FILE_FORMAT, "images": named, "concepts": concepts, "edits": list(edits.values())}
    )


def write_decisions(project: Project, target: Path) -> int:
    """Everyone's, undone ones too, so that files can be passed on. Returns the number of images."""
    log = _read_log(project)
    if not log.edits:
        raise UserError("No image has been reviewed yet, so there is nothing to export.")
    with staged_file(target) as staging:
        staging.write_text(log.model_dump_json(), "utf-8")
    return len(log.images)


def _load(path: Path) -> _Log:
    if is_project(path):
        with Project(path) as other:
            return _read_log(other)
    check_size(path, path.stat().st_size)
    try:
        log = _Log.model_validate_json(path.read_text("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError) as error:
        raise UserError(
            f"{path} is not a file of CCD decisions, or is damaged or from a newer CCD. Export it again."
        ) from error
    cells = {row[:2] for edit in log.edits for row in edit.decisions}
    is_whole = all(
        image in log.images and (concept == WHOLE_IMAGE or concept in log.concepts) for image, concept in cells
    )
    if not is_whole or any(
        tick >= edit.tick for edit in log.edits for row in edit.decisions for tick in row[5].values()
    ):
        raise UserError(f"{path} is damaged. Export it again.")
    return log


def merge_decisions(project: Project, path: Path) -> Merged:
    """From a file, or from another copy's folder. Merging the same again changes nothing."""
    log, execute = _load(path), project.database.execute
    by_alias, digests = {alias: at for at, alias in enumerate(project.aliases())}, project.digests()
    counts = Counter(digests)
    by_digest = {digest: at for at, digest in enumerate(digests) if digest and counts[digest] == 1}
    found = {theirs: by_alias.get(alias, by_digest.get(digest or "")) for theirs, (alias, digest) in log.images.items()}
    images = {theirs: ours for theirs, ours in found.items() if ours is not None}
    if log.images and not images:
        raise UserError(
            f"No image of {path} is in this project, so nothing was merged. Check that it is the right one."
        )
    back_up(project.folder)
    with transaction(project.database):
        known = project.vocabulary.keys()
        spelt = [
            Concept(next((key for key in keys if key in known), code), name)
            for code, name, keys in log.concepts.values()
        ]
        concepts = dict(zip(log.concepts, project.vocabulary.add(spelt), strict=True)) | {WHOLE_IMAGE: WHOLE_IMAGE}
        uids = {edit.uid for edit in log.edits}
        query = "SELECT DISTINCT uid, reader, image FROM decisions JOIN edits ON id = edit"
        only_here = {(reader, image) for uid, reader, image in execute(query) if uid not in uids}
        changed, touched, same_name = 0, set[int](), set[str]()
        for edit in log.edits:
            before, values = project.database.total_changes, vars(edit)
            execute(
                "INSERT INTO edits VALUES (NULL, :uid, :reader, :made_at, :tick, :run, :kind, :blind, :undos)"
                " ON CONFLICT (uid) DO UPDATE SET undos = :undos WHERE undos < :undos",
                values,
            )
            ((number,),) = execute("SELECT id FROM edits WHERE uid = :uid", values)
            rows: list[tuple[Any, ...]] = [
                (images[at], number, concepts[concept], *rest, saw_to_stored(saw))
                for at, concept, *rest, saw in edit.decisions
                if at in images
            ]
            project.database.executemany("INSERT OR IGNORE INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            if project.database.total_changes > before:
                changed += 1
                touched.update(row[0] for row in rows)
                same_name.update(edit.reader for row in rows if (edit.reader, row[0]) in only_here)
        project.decisions.settle(touched)
    project.reload_concepts()
    return Merged(changed, len(touched), len(found) - len(images), len(project.decisions.disputed()), sorted(same_name))
