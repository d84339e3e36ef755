"""Sets of thresholds side by side."""

from collections.abc import Mapping

from ccd.domain.threshold_evaluator import Change, ThresholdEvaluator
from ccd.domain.thresholds import Thresholds

HEADINGS = ["Set", "Thresholds", "F1", "Precision", "Recall", "Against those in use"]


def compare_sets(evaluator: ThresholdEvaluator, sets: Mapping[str, Thresholds]) -> list[list[str]]:
    """The ledger ends where it began."""
    in_use, before, rows = evaluator.thresholds, evaluator.counts, []
    for name, thresholds in sets.items():
        evaluator.move_to(thresholds)
        means = (
            f"{each.mean():.4f}"
            for each in (evaluator.counts.f1(), evaluator.counts.precision(), evaluator.counts.recall())
        )
        change = Change.between(before, evaluator.counts).in_words() if name else ""
        rows.append([name or "(in use)", thresholds.describe(), *means, change])
    evaluator.move_to(in_use)
    return rows
