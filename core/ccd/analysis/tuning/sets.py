"""Sets of thresholds side by side."""

from collections.abc import Mapping

from ccd.domain.threshold_evaluator import Change, Ledger
from ccd.domain.thresholds import Thresholds

HEADINGS = ["Set", "Thresholds", "F1", "Precision", "Recall", "Against those in use"]


def compare_sets(ledger: Ledger, sets: Mapping[str, Thresholds]) -> list[list[str]]:
    """The ledger ends where it began."""
    in_use, before, rows = ledger.thresholds, ledger.counts, []
    for name, thresholds in sets.items():
        ledger.move_to(thresholds)
        means = (
            f"{each.mean():.4f}" for each in (ledger.counts.f1(), ledger.counts.precision(), ledger.counts.recall())
        )
        change = Change.between(before, ledger.counts).in_words() if name else ""
        rows.append([name or "(in use)", thresholds.describe(), *means, change])
    ledger.move_to(in_use)
    return rows
