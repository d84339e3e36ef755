"""The detectors on offer, and a saved one that scores folders with no project."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ccd.api import tables
from ccd.api.errors import explains_errors
from ccd.api.handle import INDEX_NAME, PathLike, as_path
from ccd.api.progress import shown_progress, tell
from ccd.base.text import counted, examples
from ccd.domain.runs import Run
from ccd.models.catalogue import describe_settings, make_recipe, presets
from ccd.services.exporting.predicting import naming_notes, unreadable_in, with_predictions
from ccd.services.training.run_file import read_run_file
from ccd.storage.project import Project


@dataclass(frozen=True, repr=False)
class Detector:
    """Get one from `ccd.load_detector`.

    Rows are named by file. DICOM files go by the start of their SHA-256 instead, unless `identify` is true.
    """

    file: Path
    name: str

    def __repr__(self) -> str:
        return f"<ccd.Detector {self.name} from {self.file.name}>"

    @explains_errors
    def predict(self, source: PathLike, *, identify: bool = False) -> pd.DataFrame:
        """Returns float32 probabilities for a folder, images × concepts. An unreadable one is NaN, and reported."""
        return self._table(tables.scores, source, identify)

    @explains_errors
    def suggest(self, source: PathLike, *, identify: bool = False) -> pd.DataFrame:
        """Returns booleans for a folder, images × concepts: what the run suggests, at its own thresholds."""
        return self._table(tables.suggestions, source, identify)

    def _table(self, make: Callable[..., pd.DataFrame], source: PathLike, identify: bool) -> pd.DataFrame:
        def use(project: Project, run: Run, ids: list[str]) -> pd.DataFrame:
            if unreadable := [f"{each.id} ({each.reason})" for each in unreadable_in(project, ids)]:
                tell(f"{counted(len(unreadable), 'image')} cannot be read: {examples(unreadable)}.")
            tell(*naming_notes(project, ids))
            return make(project, run, np.arange(len(ids)), pd.Index(ids, name=INDEX_NAME))

        with shown_progress() as progress:
            return with_predictions(self.file, as_path(source), identify, progress, use)


@explains_errors
def load_detector(file: PathLike) -> Detector:
    """Opens a .ccdrun file. No code is run from it, and nothing is downloaded."""
    path = as_path(file).resolve()
    return Detector(path, read_run_file(path).recipe.name)


@explains_errors
def detectors(name: str | None = None) -> pd.DataFrame:
    """Returns the detectors that `Project.train` takes; or, for one name, its settings with their defaults."""
    if name is None:
        rows = [(name, preset.summary) for name, preset in presets().items()]
        return pd.DataFrame(rows, columns=["detector", "summary"]).set_index("detector")
    settings = [(each.path, each.key, each.value, each.help) for each in describe_settings(make_recipe(name))]
    return pd.DataFrame(settings, columns=["setting", "keyword", "default", "help"]).set_index("setting")
