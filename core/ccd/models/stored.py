"""Fitted state as plain named arrays, so that no stored file holds a pickle or names a Python module."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np

Stored = TypeVar("Stored")


def to_arrays(value: Any, prefix: str = "") -> dict[str, Any]:
    """Returns the fields of a dataclass of arrays, numbers, None and such dataclasses, by their dotted names."""
    arrays: dict[str, Any] = {}
    for field in fields(value):
        item = getattr(value, field.name)
        if is_dataclass(item):
            arrays |= to_arrays(item, f"{prefix}{field.name}.")
        elif item is not None:
            arrays[prefix + field.name] = np.asarray(item)
    return arrays


def from_arrays(kind: type[Stored], arrays: Mapping[str, np.ndarray], prefix: str = "") -> Stored:
    values: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        inner = next((option for option in get_args(hint) or [hint] if is_dataclass(option)), None)
        if isinstance(inner, type) and any(key.startswith(f"{prefix}{name}.") for key in arrays):
            values[name] = from_arrays(inner, arrays, f"{prefix}{name}.")
        elif prefix + name in arrays:
            values[name] = hint(arrays[prefix + name]) if hint in (int, float, bool, str) else arrays[prefix + name]
    return kind(**values)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Raises ValueError for an array of Python objects."""
    np.savez(path, allow_pickle=False, **arrays)


def fingerprint(description: object, arrays: Iterable[np.ndarray] = ()) -> str:
    """Returns a short hash of a JSON value and the content of some arrays."""
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()[:24]


def within(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the arrays whose names have this prefix, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
