"""The two kinds of request. Each names the type of its result: `class Train(ProjectRequest[RunRecord])`."""

import base64
import io
from typing import Annotated, Any, Generic, TypeVar, get_args

import numpy as np

Result = TypeVar("Result")


class Request(Generic[Result]):
    """Work that needs no open project. Its handler takes (request, progress)."""


class ProjectRequest(Generic[Result]):
    """Work on an open project. Its handler takes (request, project, progress)."""


AnyRequest = Request[Result] | ProjectRequest[Result]


def result_type(kind: Any) -> Any:
    """Returns the type in the brackets of a request class's base."""
    return get_args(kind.__orig_bases__[0])[0]


class _AsNpy:
    """Tells pydantic to carry an array as a .npy file in base 64."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema  # not needed to start the window

        def dump(array: np.ndarray) -> str:
            np.save(file := io.BytesIO(), array, allow_pickle=False)
            return base64.b64encode(file.getvalue()).decode()

        return core_schema.no_info_plain_validator_function(
            lambda text: np.load(io.BytesIO(base64.b64decode(text))),
            serialization=core_schema.plain_serializer_function_ser_schema(dump),
        )


Array = Annotated[np.ndarray, _AsNpy()]
"""The annotation for an array in a request or a result."""
