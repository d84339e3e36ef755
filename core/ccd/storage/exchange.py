"""Reading the whole log of decisions, and adding another copy's to it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ccd.domain.marks import marks_from_stored
from ccd.domain.review import Decision
from ccd.formats.decision_files import DecisionFile, LoggedEdit
from ccd.storage.project import Project


@dataclass(frozen=True)
class AddedEdits:
    """`same_name` are the readers who have decided one image in both copies."""

    count: int
    images: set[int]
    same_name: set[str]


def read_log(project: Project) -> DecisionFile:
    """Everyone's edits, undone ones too, so that a file can be passed on."""
    execute, fields = project.database.execute, [name for name in LoggedEdit.model_fields if name != "decisions"]
    with project.snapshot():
        edits: dict[int, dict[str, Any]] = {
            number: dict(zip(fields, values, strict=True), decisions=[])
            for number, *values in execute(f"SELECT id, {', '.join(fields)} FROM edits")
        }
        query = "SELECT edit, saw, marks, image, concept, state, score, suggested FROM decisions"
        for number, saw, marks, *values in execute(query):
            edits[number]["decisions"].append([*values, json.loads(saw or "{}"), marks_from_stored(marks)])
        query = "SELECT id, alias, digest, fingerprint FROM images WHERE id IN (SELECT image FROM decisions)"
        images = {
            at: {"alias": alias, "digest": digest, "fingerprint": fingerprint and fingerprint.hex()}
            for at, alias, digest, fingerprint in execute(query)
        }
        used = execute("SELECT id, code, name FROM concepts WHERE id IN (SELECT concept FROM decisions)")
        concepts: dict[int, tuple[str, str, list[str]]] = {at: (code, name, []) for at, code, name in used}
        for key, at in project.vocabulary.keys().items():
            concepts.get(at, ("", "", []))[2].append(key)
    return DecisionFile.model_validate({"images": images, "concepts": concepts, "edits": list(edits.values())})


def add_edits(
    project: Project, edits: list[LoggedEdit], images: Mapping[int, int], concepts: Mapping[int, int]
) -> AddedEdits:
    """`images` and `concepts` turn the other copy's ids into ours. The caller holds the transaction."""
    database, uids = project.database, {edit.uid for edit in edits}
    query = "SELECT DISTINCT uid, reader, image FROM decisions JOIN edits ON id = edit"
    only_here = {(reader, image) for uid, reader, image in database.execute(query) if uid not in uids}
    count, touched, same_name = 0, set[int](), set[str]()
    for edit in edits:
        before, values = database.total_changes, vars(edit)
        database.execute(
            "INSERT INTO edits VALUES (NULL, :uid, :reader, :made_at, :logical_time, :run, :kind, :blind, :undos)"
            " ON CONFLICT (uid) DO UPDATE SET undos = :undos WHERE undos < :undos",
            values,
        )
        ((number,),) = database.execute("SELECT id FROM edits WHERE uid = :uid", values)
        for at, concept, state, score, suggested, saw, marks in edit.decisions:
            if at in images:
                decision = Decision(concepts[concept], state, score, suggested, marks)
                project.decisions.insert(images[at], number, [decision], saw)
        if database.total_changes > before:
            own = {image for (image,) in database.execute("SELECT image FROM decisions WHERE edit = ?", (number,))}
            count += 1
            touched.update(own)
            same_name.update(edit.reader for image in own if (edit.reader, image) in only_here)
    project.decisions.settle(touched)
    return AddedEdits(count, touched, same_name)
