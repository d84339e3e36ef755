"""Options and output that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ccd.base.errors import UserError

ProjectFolder = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
RunId = Annotated[str | None, Option("--run", help="A run's id. Default: the current run.")]
Changes = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated.")]
Identify = Annotated[bool, Option("--identify", help="Name DICOM images by their files, which may name patients.")]
IdFile = Annotated[Path | None, Option("--ids", help="A file of the expected image ids, in their order.")]


def report(as_json: bool, values: dict[str, Any], *lines: str) -> None:
    print(json.dumps(values) if as_json else "\n".join(lines))


def parse_changes(settings: list[str] | None) -> dict[str, str]:
    if odd := [setting for setting in settings or () if "=" not in setting]:
        raise UserError(f'--set takes KEY=VALUE, not "{odd[0]}".')
    return {key.strip(): value.strip() for key, _, value in (setting.partition("=") for setting in settings or ())}
