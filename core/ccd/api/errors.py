"""Messages for a Python caller. The engine words its remedies for the command line."""

import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from ccd.base.errors import UserError, explain

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_IN_PYTHON: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"ccd train PROJECT$": "project.train()",
    r"ccd new PROJECT IMAGE_FOLDER": "ccd.create(project, image_folder)",
    r"ccd relink\b": "project.rescan(source)",
    r"ccd evaluate --json": "run.evaluate().table()",
    r"(?<= )--split (train|valid|test)\b": r'split="\1"',
    r"(?<= )--(identify|paper|allow-image-features)\b": lambda match: f"{match[1].replace('-', '_')}=True",
}


def in_python(message: str) -> str:
    for pattern, replacement in _IN_PYTHON.items():
        message = re.sub(pattern, replacement, message)
    return message


def explains_errors(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Any failure that lies with the input or the machine leaves as a UserError, without the engine's frames."""

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **options)
        except Exception as error:
            if (message := explain(error)) is None:
                raise
        # Raised outside the handler, so that no cause is chained: it may name a patient.
        raise UserError(in_python(message))

    return call
