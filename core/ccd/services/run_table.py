"""The table of runs, as text."""

from collections.abc import Sequence
from pathlib import Path

from ccd.analysis.comparison import RunSummary
from ccd.base.errors import UserError
from ccd.base.files import staged_file
from ccd.formats.reports import BY_SUFFIX

HEADINGS = ["Run", "F1", "95% interval", "Precision", "Recall", "Exact match", "Hamming loss", "Seconds", "Device"]


def run_cells(summary: RunSummary) -> list[str]:
    record, metrics, interval = summary.record, summary.metrics, summary.interval
    figures = [""] * 6
    if metrics and interval:
        shares = (f"{share:.3f}" for share in (metrics.precision, metrics.recall, metrics.exact_match))
        figures = [f"{metrics.f1:.3f}", f"{interval[0]:.3f}–{interval[1]:.3f}", *shares, f"{metrics.hamming_loss:.5f}"]
    device = record.device if record.device.startswith("GPU") else record.device.partition(" ")[0]
    return [record.run, *figures, f"{record.seconds:.0f}", device]


def write_run_table(table: Sequence[RunSummary], target: Path) -> None:
    if target.suffix.lower() not in BY_SUFFIX:
        raise UserError(f"The name {target.name} does not say which format. End it in {', '.join(BY_SUFFIX)}.")
    with staged_file(target) as staging:
        staging.write_text(BY_SUFFIX[target.suffix.lower()]([HEADINGS, *map(run_cells, table)]), "utf-8")
