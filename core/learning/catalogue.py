"""The detectors on offer, from the presets in `resources/detectors/`."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from core.errors import UserError
from core.learning.recipe import Recipe

DEFAULT_DETECTOR = "default"


def presets() -> dict[str, dict[str, Any]]:
    folder = files("ccd_resources") / "detectors"
    return {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8"))
        for file in folder.iterdir()
        if file.name.endswith(".toml")
    }


def make_recipe(name: str = DEFAULT_DETECTOR, changes: Mapping[str, Any] | None = None) -> Recipe:
    preset = presets().get(name)
    if preset is None:
        raise UserError(f'There is no detector "{name}". Choose from: {", ".join(sorted(presets()))}.')
    del preset["summary"]
    values = Recipe(name=name, **preset).model_dump()
    sections = [values, *values["features"], values["head"]]
    keys = {key: section for section in sections for key in section if key not in ("name", "kind", "features", "head")}
    for key, value in (changes or {}).items():
        if key not in keys:
            raise UserError(f'The detector {name} has no setting "{key}". It has: {", ".join(keys)}.')
        keys[key][key] = value
    try:
        return Recipe(**values)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{first['loc'][-1]}={first['input']} cannot be used. {first['msg']}.") from None
