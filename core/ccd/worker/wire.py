"""Requests and results as JSON values, converted by their type annotations."""

import json
from collections.abc import Set
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ccd.services import requests
from ccd.services.requests.base import AnyRequest, Result, result_type

if TYPE_CHECKING:
    from pydantic import TypeAdapter


@cache
def _adapter(kind: Any) -> "TypeAdapter":
    from pydantic import TypeAdapter  # not needed to start the window

    return TypeAdapter(kind)


def _dump(kind: Any, value: Any) -> Any:
    return _adapter(kind).dump_python(value)


def _load(kind: Any, value: Any) -> Any:
    return _adapter(kind).validate_python(value)


def plain(value: Any) -> Any:
    """Returns what JSON can hold in place of a path, a set or a NumPy value."""
    return str(value) if isinstance(value, Path) else list(value) if isinstance(value, Set) else value.tolist()


def encode_request(request: AnyRequest[Any], project: Path | None = None) -> bytes:
    kind = type(request)
    area = kind.__module__.rpartition(".")[2]
    return json.dumps([area, kind.__name__, _dump(kind, request), project], default=plain).encode() + b"\n"


def decode_request(line: bytes) -> tuple[AnyRequest[Any], Path | None]:
    """Returns the request, and the folder of its project if it has one."""
    area, name, fields, project = json.loads(line)
    kind = getattr(import_module(f"{requests.__name__}.{area}"), name)
    return _load(kind, fields), project and Path(project)


def dump_result(request: AnyRequest[Result], result: Result) -> Any:
    return _dump(result_type(type(request)), result)


def load_result(request: AnyRequest[Result], dumped: Any) -> Result:
    return _load(result_type(type(request)), dumped)
