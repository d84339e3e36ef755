"""Writing the table of runs."""

from pathlib import Path

from ccd.base.errors import UserError
from ccd.base.files import staged_file
from ccd.formats.reports import BY_SUFFIX, Rows


def write_run_table(rows: Rows, target: Path) -> None:
    """The first row is the header. The target's suffix names the format."""
    if target.suffix.lower() not in BY_SUFFIX:
        raise UserError(f"The name {target.name} does not say which format. End it in {', '.join(BY_SUFFIX)}.")
    with staged_file(target) as staging:
        staging.write_text(BY_SUFFIX[target.suffix.lower()](rows), "utf-8")
