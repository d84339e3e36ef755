"""The detectors on offer, from the presets in `resources/`, and the recipes made from them."""

import copy
import functools
import tomllib
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from ccd.base.errors import UserError
from ccd.domain.aim import Aim
from ccd.domain.runs import RunRecord
from ccd.models.recipe import DINOV2, LONGEST_NAME, AnyRecipe, Recipe, parse_recipe
from ccd.models.registry import EXTRACTORS, HEADS, plugin_problem_line
from ccd.models.settings import OptimizerConfig, Section

DEFAULT_DETECTOR = "default"
_STRUCTURE = ("name", "kind", "features", "head")
_EMPTY = ("", "auto", "none")


@dataclass(frozen=True)
class Preset:
    order: int
    summary: str
    recipe: dict[str, Any]
    paper: str | None = None
    paper_f1: dict[str, float] = field(default_factory=dict)


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files("ccd_resources").joinpath(name).read_text("utf-8"))


@functools.cache
def _own_presets() -> dict[str, Preset]:
    names = [file.name for file in files("ccd_resources").joinpath("detectors").iterdir()]
    found = {name.removesuffix(".toml"): Preset(**_read(f"detectors/{name}")) for name in names if ".toml" in name}
    return dict(sorted(found.items(), key=lambda item: item[1].order))


def presets() -> dict[str, Preset]:
    """Returns the detectors by name. Each plug-in's extractor or head is one too, with the default's other part.

    The last is the ensemble, so that training them all ends with it.
    """
    own, added = _own_presets(), {}
    default = own[DEFAULT_DETECTOR].recipe
    for kind, extractor in EXTRACTORS.entries().items():
        if extractor.is_plugin:
            added[kind] = _plugin_preset(extractor.settings_type, default | {"features": [{"kind": kind}]})
    for kind, head in HEADS.entries().items():
        if head.is_plugin and head_fits(kind, default["features"]):
            added[f"{DEFAULT_DETECTOR}-{kind}"] = _plugin_preset(head.settings_type, default | {"head": {"kind": kind}})
    return dict(sorted((added | own).items(), key=lambda item: ("features" not in item[1].recipe, item[1].order)))


def _plugin_preset(settings_type: type[Section], recipe: dict[str, Any]) -> Preset:
    return Preset(len(_own_presets()) + 1, f"{_title(settings_type)} (a plug-in).", recipe)


def _title(settings_type: type[Section]) -> str:
    return (settings_type.__doc__ or settings_type.__name__).strip().partition("\n")[0].removesuffix(".")


def head_choices() -> dict[str, dict[str, Any]]:
    """Returns the starting settings of each head, by kind."""
    starts = _read("heads.toml")
    return {kind: {"kind": kind, **starts.get(kind, {})} for kind in (*starts, *HEADS.entries())}


def extractor_choices() -> dict[str, dict[str, Any]]:
    """Returns the starting settings of each extractor, by the name of the detector that uses it or else by kind."""
    choices = {part["kind"]: part for part in _own_presets()[DEFAULT_DETECTOR].recipe["features"]}
    for name, preset in _own_presets().items():
        parts = preset.recipe.get("features", [])
        if len(parts) == 1 and parts[0] not in choices.values():
            choices[name] = parts[0]
    offered = {part["kind"] for part in choices.values()} | choices.keys()
    return copy.deepcopy(choices | {kind: {"kind": kind} for kind in EXTRACTORS.entries() if kind not in offered})


def head_fits(head: str, extractors: Sequence[Mapping[str, Any]]) -> bool:
    """Whether the head of this kind can follow extractors with these settings."""
    return not HEADS.parse({"kind": head}).misfit([EXTRACTORS.parse(part) for part in extractors])


def _pick(choices: Mapping[str, Any], name: str, noun: str) -> Any:
    if name not in choices:
        raise UserError(
            f'There is no {noun} "{name}". Choose from: {", ".join(choices)}. {plugin_problem_line()}'.strip()
        )
    return copy.deepcopy(choices[name])


def _name_after_swaps(name: str, swaps: Sequence[str]) -> str:
    """Runs are told apart by this name, so one that is too long ends in a checksum of the whole."""
    whole = "-".join([name, *swaps])
    return whole if len(whole) <= LONGEST_NAME else f"{whole[: LONGEST_NAME - 9]}-{zlib.crc32(whole.encode()):08x}"


def make_recipe(
    name: str = DEFAULT_DETECTOR, changes: Mapping[str, Any] | None = None, paper: bool = False
) -> AnyRecipe:
    """`features=a+b` and `head=c` among the changes swap parts, and are added to the recipe's name.

    For the other keys, see `change_recipe`.
    """
    preset: Preset = _pick(presets(), name, "detector")
    values, changes, swaps = dict(preset.recipe), dict(changes or {}), []
    if "features" in values:
        if "features" in changes:
            names = [part.strip() for part in changes.pop("features").split("+")]
            parts = [_pick(extractor_choices(), part, "extractor") for part in names]
            if parts != values["features"]:
                swaps.append("+".join(names))
                values["features"] = parts
                values.pop("shares", None)
        kind = changes.pop("head", values["head"]["kind"])
        if kind != values["head"]["kind"]:
            swaps.append(kind)
            values["head"] = {}
        values["head"] = _pick(head_choices(), kind, "head") | values["head"]
    values["name"] = _name_after_swaps(name, swaps)
    if paper:
        if preset.paper is None:
            raise UserError(f"{name} is not from a paper, so it has no published settings. Leave out --paper.")
        published = _read("published.toml")
        values |= published[preset.paper]
        for part in (*values["features"], values["head"]):
            part |= published.get(part["kind"], {})
    return change_recipe(_validated(values), changes)


def change_recipe(recipe: AnyRecipe, changes: Mapping[str, Any]) -> AnyRecipe:
    """A bare key goes to the recipe, else to every extractor that has it, else to the head.

    `head.KEY`, `features.KEY` and `features.2.KEY` (counting from 1) say where.
    """
    values = recipe.model_dump()
    extractors, heads = values.get("features", []), [values["head"]] if "head" in values else []
    places = {"head": [heads], "features": [extractors], "": [[values], extractors, heads]}
    places |= {f"features.{number}": [[part]] for number, part in enumerate(extractors, 1)}
    for path, value in changes.items():
        place, _, key = path.rpartition(".")
        groups = ([part for part in parts if key in part] for parts in places.get(place, []))
        owners = next(filter(None, groups), None)
        if not owners or key in _STRUCTURE:
            known = dict.fromkeys(
                key for part in (values, *extractors, *heads) for key in part if key not in _STRUCTURE
            )
            raise UserError(f'The detector {recipe.name} has no setting "{path}". It has: {", ".join(known)}.')
        for part in owners:
            part[key] = None if str(value).lower() in _EMPTY and not isinstance(part[key], str) else value
    return _validated(values)


def with_default_weights(recipe: AnyRecipe, folder: str) -> AnyRecipe:
    """Returns the recipe with the default backbone read from this folder, if one is named."""
    paths = [each.path for each in describe_settings(recipe) if each.key == "backbone" and each.value == DINOV2]
    return change_recipe(recipe, dict.fromkeys(paths if folder else (), folder))


def _validated(values: dict[str, Any]) -> AnyRecipe:
    try:
        return parse_recipe(values)
    except ValidationError as error:
        first = error.errors()[-1]
        if len(first["loc"]) < 3 and first["type"] == "value_error" and isinstance(first["input"], dict):
            raise UserError(f"These settings do not fit together: {first['ctx']['error']}.") from None
        key = "threshold" if first["loc"][0] == "threshold" else first["loc"][-1]
        given = "" if first["input"] is None else first["input"]
        raise UserError(f"{key}={given} cannot be used. {first['msg']}.") from None


def all_recipes(changes: Mapping[str, Any], paper: bool) -> list[AnyRecipe]:
    """Returns every detector, each with those of the changes that it has a setting for."""
    recipes = [make_recipe(name, paper=paper and bool(preset.paper)) for name, preset in presets().items()]
    keys = [{key for each in describe_settings(recipe) for key in (each.path, each.key)} for recipe in recipes]
    if unknown := changes.keys() - set().union(*keys):
        raise UserError(f'No detector has the setting "{min(unknown)}". See: ccd detectors NAME')
    return [
        change_recipe(recipe, {key: value for key, value in changes.items() if key in own})
        for recipe, own in zip(recipes, keys, strict=True)
    ]


def recipe_of(record: RunRecord) -> AnyRecipe:
    if "name" not in record.recipe or "applied_from" in record.details:
        raise UserError(f"Run {record.run} was made elsewhere, so it cannot be trained again here.")
    return _validated(record.recipe)


def recipe_for_features(file: Path, changes: Mapping[str, Any]) -> AnyRecipe:
    recipe = make_recipe(changes={"features": "imported", "file": str(file.resolve()), **changes})
    assert isinstance(recipe, Recipe)
    is_usual = recipe.head.kind == presets()[DEFAULT_DETECTOR].recipe["head"]["kind"]
    swaps = [] if is_usual else [recipe.head.kind]
    return recipe.model_copy(update={"name": _name_after_swaps("imported-features", swaps)})


@dataclass(frozen=True)
class Setting:
    """One line of a form. `path` is its key for `change_recipe`."""

    section: str
    path: str
    key: str
    value: Any
    help: str
    choices: tuple[str, ...]


def describe_settings(recipe: AnyRecipe) -> list[Setting]:
    parts: list[tuple[str, str, Section]] = [("General", "", recipe)]
    if isinstance(recipe, Recipe):
        extractors = [(_title(type(part)), f"features.{at}.", part) for at, part in enumerate(recipe.features, 1)]
        parts = [*extractors, (f"Head: {_title(type(recipe.head)).lower()}", "head.", recipe.head), *parts]
    described, is_fused = [], isinstance(recipe, Recipe) and len(recipe.features) > 1
    for title, prefix, part in parts:
        # What is particular to a part matters more than how it is optimised.
        for key, info in sorted(
            type(part).model_fields.items(), key=lambda item: item[0] in OptimizerConfig.model_fields
        ):
            choices = get_args(info.annotation) if get_origin(info.annotation) is Literal else ()
            if key not in _STRUCTURE and (key != "shares" or is_fused):
                described.append(Setting(title, prefix + key, key, getattr(part, key), info.description or "", choices))
    return described


def usual_recipes(aim: Aim, images: int, has_findings: bool) -> tuple[list[AnyRecipe], str | None]:
    """Returns what to train when the user names no detector, and why the findings detector is left out, if it is."""
    quick, findings = make_recipe(), make_recipe("findings")
    if aim is Aim.CHALLENGE:
        return [quick], None
    assert isinstance(findings, Recipe)
    if too_large := findings.features[0].too_large(images):
        return [quick], too_large
    return [findings] if has_findings else [quick, findings], None
