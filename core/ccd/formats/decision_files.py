"""The log of decisions as a file, for merging into another copy of a project. It holds no path and no patient's id."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ccd.base.errors import UserError
from ccd.base.versions import upgrade
from ccd.domain.labels import State
from ccd.domain.marks import Mark
from ccd.domain.opinions import WHOLE_IMAGE
from ccd.formats.tables import check_size

Count = Annotated[int, Field(ge=0, lt=2**62)]


def _to_format_2(log: dict[str, Any]) -> dict[str, Any]:
    images = {at: {"alias": alias, "digest": digest} for at, (alias, digest) in log["images"].items()}
    edits = [
        edit | {"logical_time": edit["tick"], "decisions": [[*row, []] for row in edit["decisions"]]}
        for edit in log["edits"]
    ]
    return log | {"images": images, "edits": edits}


_STEPS = [_to_format_2]


class LoggedEdit(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    uid: str
    reader: str
    made_at: str
    logical_time: Count
    run: str | None
    kind: Literal["single", "bulk", "unseen"]
    blind: bool
    undos: Count
    decisions: list[tuple[int, int, State, float | None, bool, dict[str, Count], tuple[Mark, ...]]]
    """(image, concept, state, score, suggested, saw, marks)."""


class LoggedImage(BaseModel):
    alias: str
    digest: str | None
    fingerprint: Annotated[str, Field(pattern="^([0-9a-f]{2})+$")] | None = None


class DecisionFile(BaseModel):
    """`concepts` are (code, name, the keys of every code that it has had)."""

    ccd_decisions: int = len(_STEPS) + 1
    images: dict[int, LoggedImage]
    concepts: dict[int, tuple[str, str, list[str]]]
    edits: list[LoggedEdit]

    @model_validator(mode="after")
    def _must_be_whole(self) -> "DecisionFile":
        for edit in self.edits:
            for image, concept, *_, saw, marks in edit.decisions:
                is_known = image in self.images and (concept == WHOLE_IMAGE or concept in self.concepts)
                has_sizes = all(mark.image_width > 0 and mark.image_height > 0 for mark in marks)
                if not (is_known and has_sizes) or any(time >= edit.logical_time for time in saw.values()):
                    raise ValueError("a decision refers to something that the file lacks")
        return self


def read_decision_file(path: Path) -> DecisionFile:
    check_size(path, path.stat().st_size)
    try:
        stored = json.loads(path.read_bytes())
        return DecisionFile.model_validate(upgrade(path, stored, stored["ccd_decisions"], _STEPS))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} is not a file of CCD decisions, or is damaged. Export it again.") from error
