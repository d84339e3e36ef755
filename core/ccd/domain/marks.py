"""Points and boxes that readers put on findings."""

import json
from collections.abc import Iterable
from typing import NamedTuple


class Mark(NamedTuple):
    """In the pixels of the image as `ccd render` writes it. A box has its top left corner at x, y; a point has no size.

    The image's size is kept too, so that a mark stays in place if its file is later replaced by a scaled copy.
    `frame` counts from 0, among the file's `frames`.
    """

    x: float
    y: float
    width: float
    height: float
    image_width: int
    image_height: int
    frame: int = 0
    frames: int = 1

    @classmethod
    def from_shares(cls, box: Iterable[float], size: tuple[int, int], frame: int = 0, frames: int = 1) -> "Mark":
        """`box` is (left, top, right, bottom) as shares of the image's sides. It is cut to the image."""
        x0, y0, x1, y1 = (min(max(share, 0), 1) * side for share, side in zip(box, size * 2, strict=True))
        x, y, width, height = (round(float(v), 1) for v in (min(x0, x1), min(y0, y1), abs(x1 - x0), abs(y1 - y0)))
        return cls(x, y, width, height, *size, frame, frames)

    @property
    def is_point(self) -> bool:
        return not (self.width or self.height)

    @property
    def is_on_scored_frame(self) -> bool:
        return self.frame == self.frames // 2

    @property
    def shares(self) -> tuple[float, float, float, float]:
        """(left, top, right, bottom), from 0 to 1."""
        across, down = self.image_width, self.image_height
        return self.x / across, self.y / down, (self.x + self.width) / across, (self.y + self.height) / down

    def describe(self) -> str:
        place = f"at {self.x:.0f}, {self.y:.0f}" + f" on frame {self.frame + 1}" * (self.frames > 1)
        return f"point {place}" if self.is_point else f"box of {self.width:.0f} × {self.height:.0f} {place}"


Marks = tuple[Mark, ...]


def marks_to_stored(marks: Marks) -> str | None:
    return json.dumps(marks) if marks else None


def marks_from_stored(stored: str | None) -> Marks:
    return tuple(Mark(*values) for values in json.loads(stored)) if stored else ()
