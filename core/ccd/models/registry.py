"""The extractors and heads that exist: every module of `extractors/` and `heads/`, and installed plug-ins.

The window's process imports all of these, so they import heavy libraries only inside their methods.
"""

import functools
import importlib
import pkgutil
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar, get_args

from ccd.base.errors import UserError, explain
from ccd.models.settings import ExtractorSettings, HeadSettings

ENTRY_POINT_GROUP = "ccd.plugins"
_KIND = re.compile(r"[a-z0-9][a-z0-9-]{0,23}")

Settings = TypeVar("Settings", ExtractorSettings, HeadSettings)
Fitted = TypeVar("Fitted", bound=type)


@dataclass(frozen=True)
class Entry(Generic[Settings]):
    """`fitted_type` is a subclass of `protocols.Extractor` or `protocols.Head`."""

    settings_type: type[Settings]
    fitted_type: Any

    @property
    def is_plugin(self) -> bool:
        return self.fitted_type.__module__.partition(".")[0] != "ccd"


class Registry(Generic[Settings]):
    def __init__(self, noun: str) -> None:
        self.noun = noun
        self.registered: dict[str, Entry[Settings]] = {}

    def entries(self) -> dict[str, Entry[Settings]]:
        """Returns all entries by kind."""
        plugin_problems()
        return self.registered

    def __getitem__(self, kind: str) -> Entry[Settings]:
        if kind not in self.entries():
            remedy = "Install the plug-in that provides it."
            raise UserError(f'The {self.noun} "{kind[:40]}" is not installed. {plugin_problem_line() or remedy}')
        return self.registered[kind]

    def parse(self, values: Any) -> Any:
        """Returns the validated settings for a dictionary that names its kind."""
        if isinstance(values, ExtractorSettings | HeadSettings):
            return values
        if not isinstance(values, dict) or not isinstance(values.get("kind"), str):
            raise ValueError(f"each {self.noun} needs a kind")
        return self[values["kind"]].settings_type.model_validate(values)

    @contextmanager
    def blaming_plugin(self, settings: Settings) -> Iterator[None]:
        """Turns a fault in a plug-in's code into one line that names it."""
        try:
            yield
        except Exception as error:
            if not self[settings.kind].is_plugin or explain(error):
                raise
            raise UserError(
                f'The plug-in {self.noun} "{settings.kind}" failed ({_one_line(error)}). Update it, or choose another.'
            ) from error


EXTRACTORS: Registry[ExtractorSettings] = Registry("extractor")
HEADS: Registry[HeadSettings] = Registry("head")


def register(settings_type: type[ExtractorSettings] | type[HeadSettings]) -> Callable[[Fitted], Fitted]:
    """A decorator for an Extractor or a Head. It is offered under each value of its settings' `kind`."""

    def add(fitted_type: Fitted) -> Fitted:
        registry: Registry[Any] = EXTRACTORS if issubclass(settings_type, ExtractorSettings) else HEADS
        kinds = get_args(settings_type.model_fields["kind"].annotation)
        if not kinds or not all(_KIND.fullmatch(str(kind)) for kind in kinds):
            raise TypeError("kind must be a Literal of up to 24 lower-case letters, digits and hyphens")
        if missing := getattr(fitted_type, "__abstractmethods__", ()):
            raise TypeError(f"{fitted_type.__name__} lacks {', '.join(sorted(missing))}")
        for kind in kinds:
            settings_type(kind=kind)  # every setting needs a default
            earlier = registry.registered.get(kind)
            if earlier and earlier.fitted_type.__module__ != fitted_type.__module__:
                raise TypeError(f'there is already a {registry.noun} "{kind}"')
            registry.registered[kind] = Entry(settings_type, fitted_type)
        return fitted_type

    return add


@functools.cache
def plugin_problems() -> dict[str, str]:
    """Imports everything that registers itself. Returns one line for each plug-in that failed, by its name."""
    for package in ("ccd.models.extractors", "ccd.models.heads"):
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
            importlib.import_module(module.name)
    problems = {}
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name):
        before = dict(EXTRACTORS.registered), dict(HEADS.registered)
        try:
            point.load()
        except (Exception, SystemExit) as error:
            EXTRACTORS.registered, HEADS.registered = before
            problems[point.name] = (
                f"The plug-in {point.name} cannot be loaded ({_one_line(error)}). Update or remove it."
            )
    return problems


def plugin_problem_line() -> str:
    """Empty if all plug-ins loaded."""
    return " ".join(plugin_problems().values())


def _one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]
