"""Sentences about a project, its patients, and what a rescan or an import changed."""

from ccd.base.text import counted
from ccd.domain.aim import Aim
from ccd.domain.path_groups import AUTOMATIC, BY_FOLDER
from ccd.services.importing.grouping import Grouping, KeySource
from ccd.services.importing.updating import Imported, Update
from ccd.services.overview import Overview

AIMS = {
    Aim.FINDINGS: "a threshold for each concept",
    Aim.CHALLENGE: "the mean F1 over images, as in ImageCLEF",
}


def grouping_text(grouping: Grouping) -> str:
    return " ".join([_patients(grouping), *_leaks(grouping)])


def _patients(grouping: Grouping) -> str:
    if not grouping.patients:
        return "No patients were found, so each image counts as a patient of its own."
    by_path = {AUTOMATIC: "folder and file names", BY_FOLDER: "folders"}.get(grouping.group_by, "the pattern")
    names = {
        KeySource.HEADERS: "DICOM headers",
        KeySource.TABLES: "a table",
        KeySource.PATHS: by_path + (f" (such as {', '.join(grouping.examples)})" if grouping.examples else ""),
    }
    sources = " and ".join(names[source] for source in grouping.sources)
    return f"{counted(grouping.patients, 'patient')} with {counted(grouping.images, 'image')}, told apart by {sources}."


def _leaks(grouping: Grouping) -> list[str]:
    if not grouping.in_several_splits:
        return []
    patients = counted(grouping.in_several_splits, "patient")
    return [
        f"The images of {patients} are in more than one split, as the data or an earlier CCD placed them. No run is"
        " judged by a patient that it has learnt: see Data, or ccd audit."
    ]


def overview_text(overview: Overview) -> str:
    lines = [f"Project {overview.project}", f"Images in {overview.source or 'a folder that --identify names'}"]
    for split, count in overview.images.items():
        held = ", held out by CCD" if split == "valid" and overview.validation_held_out else ""
        lines.append(f"  {split:5} {count:8,}  ({overview.labelled[split]:,} labelled{held})")
    lines += [
        f"{counted(overview.concepts, 'concept')}, {counted(overview.labels, 'label')},"
        f" {counted(overview.confirmed, 'confirmed image')}",
        grouping_text(overview.grouping),
        f"Aim: {overview.aim} ({AIMS[overview.aim]})",
        *(f"Unreadable: {entry['path']} ({entry['reason']})" for entry in overview.unreadable),
        *overview.notes,
    ]
    lines += [f"Run {each.run}{' (current)' * (each.run == overview.current_run)}" for each in overview.runs]
    return "\n".join(lines)


def update_text(update: Update) -> str:
    counts = {
        "new": update.added,
        "moved": update.moved,
        "changed": update.changed,
        "missing, and kept": update.missing,
    }
    found = [f"Found {counted(update.found, 'known image')}", *(f"{n:,} {what}" for what, n in counts.items() if n)]
    sentences = [f"{', '.join(found)}."]
    if update.replaced:
        sentences.append(
            f"Another picture was found in {counted(update.replaced, 'file')}: it takes no label or decision over."
        )
    if update.changed_since_review:
        sentences.append(f"{update.changed_since_review:,} changed after review: see Data.")
    if update.labelled:
        sentences.append(f"{counted(update.labelled, 'image')} got labels from the tables.")
    return " ".join([*sentences, *_resplit(update.resplit), *_leaks(update.grouping), *update.notes])


def regrouped_text(update: Update) -> str:
    return f"{_patients(update.grouping)} {update_text(update)}"


def imported_text(imported: Imported) -> str:
    sentences = [f"Imported the labels of {counted(imported.images, 'image')}."] if imported.images else []
    sentences += [grouping_text(imported.grouping)] if imported.with_patients else _leaks(imported.grouping)
    return " ".join([*sentences, *_resplit(imported.resplit), "Decisions are as they were.", *imported.notes])


def _resplit(count: int) -> list[str]:
    return [f"{counted(count, 'image')} moved to another split."] if count else []
