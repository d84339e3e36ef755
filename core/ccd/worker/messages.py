"""What a worker tells the window: one JSON object a line."""

import json
from dataclasses import dataclass
from typing import Any, get_args

from ccd.base.progress import Event
from ccd.worker.wire import plain


@dataclass(frozen=True)
class Finished:
    """`result` is as `wire.dump_result` gives it."""

    result: Any


@dataclass(frozen=True)
class Failed:
    message: str
    details: str = ""
    is_unexpected: bool = False


Message = Event | Finished | Failed
_TYPES = {kind.__name__: kind for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, vars(message)], default=plain).encode() + b"\n"


def decode(line: bytes) -> Message:
    kind, values = json.loads(line)
    return _TYPES[kind](**values)
