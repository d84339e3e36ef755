"""Exports in any format. A detector's output and people's labels never mix in one file."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from ccd.analysis.comparison import better_run
from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.base.text import counted, examples
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.formats.editions import find_edition
from ccd.services.exporting import choices, reviewed_labels, table_files
from ccd.services.exporting.rows import Rows, exported_in, listed_rows, submission_rows, table_rows
from ccd.services.exporting.suggestions import write_suggestions
from ccd.services.importing.checking import verify_files
from ccd.services.requests.exporting import ALL, Export, Exported
from ccd.services.thresholds import for_challenge
from ccd.storage.project import Project


def export(request: Export, project: Project, progress: Progress) -> Exported:
    target, identify, notes = request.target, request.identify, list[str]()
    name = checked_format(request.format or choices.format_for(project, target, request.run))
    if request.concept is not None and name != choices.LOCATIONS:
        raise UserError(f"Only the format {choices.LOCATIONS} takes a concept.")
    verify_files(project, progress)
    progress.begin("Exporting")
    is_submission = name in choices.OF_A_RUN and name != choices.SCORES
    split = None if request.split == ALL else request.split or (choices.usual_split(project) if is_submission else None)
    listed = listed_rows(project, split, request.ids, identify) if request.ids else None
    if name in choices.OF_A_RUN:
        run, names = project.runs.load(request.run), project.exported_ids(identify)
        count, notes = write_run(project, run, target, name, names, progress, split, listed)
        return Exported(str(target), name, split or ALL, count, notes, better_run(project, run))
    if name in (choices.LABELS, choices.CASES):
        table = (
            table_files.labels_table(project) if name == choices.LABELS else table_files.cases_table(project, identify)
        )
        images, ids = listed or table_rows(project, split, project.exported_ids(identify))
        table.write(target, images, ids, progress)
        count = len(ids)
    elif name == choices.LOCATIONS:
        from ccd.services.exporting.locations import write_locations  # the models are slow to import

        rows = listed or table_rows(project, split, project.exported_ids(identify))
        count = write_locations(project, project.runs.load(request.run), request.concept, target, rows, progress)
    elif name == choices.REPORTS:
        from ccd.services.exporting.structured_reports import write_reports  # highdicom is slow to import

        count, notes = write_reports(project, target, exported_in(project, split), progress)
    elif name == choices.DECISIONS:
        from ccd.services.review.merging import write_decisions  # pydantic is slow to import

        count, split = write_decisions(project, target), None
    else:
        count = reviewed_labels.write_reviewed(project, target, name, split, identify)
    return Exported(str(target), name, split or ALL, count, notes)


def checked_format(
    name: str, known: Sequence[str] = (*choices.OF_A_RUN, choices.LOCATIONS, *choices.OF_A_PROJECT)
) -> str:
    """Returns the format's own name. An ImageCLEF format also goes by the other years that used it."""
    if name.lower().startswith("imageclef") or name.isdigit():
        return find_edition(name).name
    if name not in known:
        raise UserError(f'There is no format "{name}" here. Choose from: {", ".join(known)}.')
    return name


def write_run(
    project: Project,
    run: Run,
    target: Path,
    format_name: str,
    names: Sequence[str],
    progress: Progress,
    split: Split | None = None,
    listed: Rows | None = None,
) -> tuple[int, list[str]]:
    """Returns the number of rows and notes for the user. `names` has the id of every image of the project."""
    if format_name != choices.SCORES:
        edition = None if format_name == choices.PLAIN_CSV else find_edition(format_name)
        run = for_challenge(run) if edition else run
        images, ids = listed or submission_rows(project, split, names, needs_stems=edition is not None)
        return len(ids), write_suggestions(project, run, target, edition, images, ids)
    images, ids = listed or table_rows(project, split, names)
    is_scored = run.scores.covers(images)
    scored, unscored = list(compress(ids, is_scored)), list(compress(ids, ~is_scored))
    table_files.scores_table(project, run).write(target, images[is_scored], scored, progress)
    note = f"There is no row for {counted(len(unscored), 'image')} with no scores: {examples(unscored)}."
    return len(scored), [note] if unscored else []
