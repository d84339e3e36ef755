"""The `ccd` command."""

import io
import sys

import typer

from ccd.base.errors import explain
from ccd.cli import detectors, exploring, projects, readers, runs, submissions, thresholds

app = typer.Typer(
    help="Concept detection in medical images. Not a medical device.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    *(projects.new, projects.info, projects.rescan, projects.relink, projects.import_labels, projects.restore),
    *(detectors.detectors, detectors.train, runs.evaluate, runs.runs, runs.compare, runs.use),
    *(thresholds.tune, thresholds.thresholds),
    *(exploring.map_, exploring.audit, projects.render),
    *(readers.concepts, readers.merge, readers.agreement),
    *(submissions.export, submissions.check, submissions.score),
    *(detectors.features, detectors.import_scores, detectors.import_features, detectors.save_run, detectors.apply),
):
    app.command(command.__name__.strip("_").replace("_", "-"))(command)


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot carry every name
    try:
        return app(arguments or ["--help"], prog_name="ccd", standalone_mode=False) or 0
    except typer.TyperException as error:
        print(f"ccd: {error.format_message()} See ccd --help.", file=sys.stderr)
        return 2
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(f"ccd: {' '.join(message.splitlines())}", file=sys.stderr)
        return 1
