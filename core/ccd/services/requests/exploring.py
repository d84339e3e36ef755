"""Requests for maps and for the audit."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ccd.analysis.audit.groups import Duplicates
from ccd.analysis.exploring.map_data import MapStyle
from ccd.analysis.exploring.spaces import Source, UmapSettings
from ccd.services.requests.base import Array, ProjectRequest


@dataclass(frozen=True)
class PlaceImages(ProjectRequest[None]):
    """Fills one of the caches of `ccd.analysis.exploring.spaces`."""

    source: Source
    kind: Literal["compact", "umap", "kernel"]
    umap: UmapSettings = field(default_factory=UmapSettings)
    afresh: bool = False


@dataclass(frozen=True)
class ExportMap(ProjectRequest[int]):
    """Returns the number of images shown. Without `umap`, the principal components. `among` is a mask of images."""

    target: Path
    source: Source
    umap: UmapSettings | None
    map_style: MapStyle
    identify: bool = False
    among: Array | None = None


@dataclass(frozen=True)
class FindDuplicates(ProjectRequest[list[Duplicates]]):
    pass
