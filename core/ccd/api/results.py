"""The engine's figures, with a readable form and tables."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ccd.analysis import comparison, evaluation
from ccd.api.errors import in_python
from ccd.domain.splits import Split
from ccd.presentation.evaluation import concepts_json, evaluation_lines
from ccd.presentation.runs import comparison_sentences


@dataclass(frozen=True, repr=False, kw_only=True)
class Evaluation(evaluation.Evaluation):
    """A run's held-out figures on a split: `f1`, `interval`, `baseline_f1`, `macro_auc`, `macro_ap` and more."""

    split: Split

    def table(self) -> pd.DataFrame:
        """Returns a row for each concept code: threshold, 2×2 counts, and each figure with its 95% interval."""
        rows = {code: _flattened(**values) for code, values in concepts_json(self).items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("concept")

    def __repr__(self) -> str:
        return in_python("\n".join(evaluation_lines(self, self.split)))


def _flattened(counts: dict[str, int], intervals: dict[str, tuple[float, float]], **figures: Any) -> dict[str, Any]:
    ends = {
        f"{name}_{side}": end
        for name, both in intervals.items()
        for side, end in zip(("low", "high"), both, strict=True)
    }
    return {name: float("nan") if value is None else value for name, value in figures.items()} | counts | ends


@dataclass(frozen=True, repr=False)
class Comparison(comparison.Comparison):
    """Two runs on the same validation cases: `difference` in F1 with its `interval`, and `clearly_better`."""

    differing_ids: list[str]
    """The cases on which their suggestions differ, with the widest gaps in F1 first."""

    def __repr__(self) -> str:
        return comparison_sentences(self)
