"""A run's evidence, worked out on demand from its head and the patch cache. No network is needed for that."""

import functools
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ccd.base.errors import DAMAGED_ZIP, UserError
from ccd.domain.concepts import concept_key
from ccd.domain.evidence import Evidence
from ccd.domain.runs import Run
from ccd.models.feature_cache import arrays_for
from ccd.models.registry import HEADS
from ccd.models.saved_head import MANIFEST, Locator, load_head
from ccd.storage.cache import CachedRows
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER


@dataclass(frozen=True, eq=False)
class PatchEvidence:
    """`outputs` has the project's concept for each output of the head, or -1."""

    head: Locator
    rows: CachedRows
    outputs: np.ndarray
    is_complete: bool
    """False if scored images lack their patches, as after the cache was deleted."""

    @functools.cached_property
    def columns(self) -> dict[int, int]:
        """By the project's concept, for those that the head locates."""
        return {int(self.outputs[at]): at for at in self.head.located_concepts if self.outputs[at] >= 0}

    @property
    def concepts(self) -> list[int]:
        return list(self.columns)

    def of(self, image: int, concept: int) -> Evidence | None:
        if concept not in self.columns or image >= len(self.rows.rows) or (row := self.rows.rows[image]) < 0:
            return None
        return self.head.locate(self.rows.values[row], self.columns[concept])


def with_evidence(project: Project, run: Run) -> Run:
    """Returns the run with its `evidence`, if its detector locates what it finds."""
    if not run.record.locates:
        return run
    folder = project.runs.folder / run.record.run / DETECTOR_FOLDER
    try:
        head, columns, codes = _stored_head(folder, run.record.finished_at)
    except (*DAMAGED_ZIP, OSError, ValueError, LookupError, TypeError) as error:
        raise UserError(f"The detector of run {run.record.run} is missing or damaged. Train again.") from error
    keys, outputs = project.vocabulary.keys(), np.full(_output_count(head, columns), -1)
    outputs[columns] = [keys.get(concept_key(code), -1) for code in codes]
    outputs[np.isin(outputs, list(run.retired))] = -1
    rows = arrays_for(project.cache_folder, run.record.details["patch_cache"]).peek(project.digests())
    wanted = run.scores.images[run.scores.images < len(rows.rows)]
    is_complete = bool(((rows.rows >= 0) | ~project.images.readable)[wanted].all())
    return replace(run, evidence=PatchEvidence(head, rows, outputs, is_complete))


def _output_count(head: Locator, columns: np.ndarray) -> int:
    return max([*columns.tolist(), *head.located_concepts]) + 1


@functools.lru_cache(maxsize=1)
def _stored_head(folder: Path, finished_at: str) -> tuple[Locator, np.ndarray, list[str]]:
    """Kept, because the window asks again after each change to the project."""
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
    head, columns, _ = load_head(folder, HEADS.parse(manifest["recipe"]["head"]))
    return head, columns, [code for code, _ in manifest["concepts"]]
