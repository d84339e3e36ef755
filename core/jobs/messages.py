"""What a worker tells the window: one JSON object a line."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from core.jobs.progress import DeviceInUse, Event, Notice, Step


@dataclass(frozen=True)
class Finished:
    result: Any


@dataclass(frozen=True)
class Failed:
    message: str
    details: str = ""


Message = Event | Finished | Failed
_TYPES = {kind.__name__: kind for kind in (Step, Notice, DeviceInUse, Finished, Failed)}


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, asdict(message)]).encode() + b"\n"


def decode(line: bytes) -> Message:
    kind, values = json.loads(line)
    return _TYPES[kind](**values)
