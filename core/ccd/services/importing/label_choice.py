"""What a user has said about which tables hold the labels, and how to read them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ccd.formats.image_tables import Correction


@dataclass(frozen=True)
class LabelChoice:
    """`files` replace the label files found; names and lists of images are found either way.

    `imported` are the files that were imported later, in order. Each overrides those before it. Without
    `reads_tables`, no table is opened at all.
    """

    files: Sequence[Path] | None = None
    corrections: Mapping[str, Correction] = field(default_factory=dict)
    imported: Sequence[Path] = field(default_factory=list)
    reads_tables: bool = True

    def followed_by(self, later: "LabelChoice") -> Self:
        files = [path.resolve() for path in later.files or ()]
        imported = [*(path for path in self.imported if path not in files), *files]
        return replace(self, corrections={**self.corrections, **later.corrections}, imported=imported)

    def to_stored(self) -> dict[str, Any]:
        return {
            "files": self.files and [str(path.resolve()) for path in self.files],
            "corrections": {path: asdict(correction) for path, correction in self.corrections.items()},
            "imported": list(map(str, self.imported)),
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(
            stored["files"] and [Path(name) for name in stored["files"]],
            {path: Correction(**values) for path, values in stored["corrections"].items()},
            [Path(name) for name in stored.get("imported", ())],
        )
