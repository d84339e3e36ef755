"""A run's suggestions as a submission or as plain CSV. No label or decision is read."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from ccd.analysis.judging import predicts_cuis
from ccd.base.errors import UserError
from ccd.base.text import counted, examples
from ccd.domain.runs import Run
from ccd.formats.concept_lists import join_concepts
from ccd.formats.editions import NAME_IN_ZIP, Edition
from ccd.formats.reports import as_csv
from ccd.formats.submissions import SubmissionFile, find_problems, render
from ccd.services.exporting.writing import export_file
from ccd.storage.project import Project


def write_suggestions(
    project: Project, run: Run, target: Path, edition: Edition | None, images: np.ndarray, ids: Sequence[str]
) -> list[str]:
    """Without an edition, plain CSV. `ids` has one entry for each of `images`. Returns notes for the user."""
    if edition and not predicts_cuis(project, run):
        raise UserError(f"{edition.name} takes only CUIs, and this run has other concepts. Use the format csv.")
    suggested = run.suggestions(images, len(project.concepts))
    lists = []
    for start, end in pairwise(suggested.indptr):
        strongest_first = suggested.indices[start:end][np.argsort(-suggested.data[start:end], kind="stable")]
        lists.append([project.concepts[concept].code for concept in strongest_first])

    notes = []
    if unscored := [ids[at] for at in np.flatnonzero(~run.scores.covers(images)).tolist()]:
        notes.append(f"Rows are empty for {counted(len(unscored), 'image')} with no scores: {examples(unscored)}.")
    if edition:
        most = edition.most_concepts
        if cut := sum(len(codes) > most for codes in lists):
            notes.append(f"{counted(cut, 'list')} had to be cut to the {most} strongest concepts.")
        data = render(zip(ids, (codes[:most] for codes in lists), strict=True), edition)
        if problems := find_problems(SubmissionFile(data), edition, ids):
            raise UserError(f"Nothing was written: it would not be valid {edition.name}. {problems[0]} Try format csv.")
        text = data.decode()
    else:
        text = as_csv([("ID", "Concepts"), *zip(ids, map(join_concepts, lists), strict=True)])
    with export_file(target, NAME_IN_ZIP) as file:
        file.write(text)
    return notes
