"""Maps, and the report on a data set."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ccd.analysis.audit.report import find_faults
from ccd.analysis.audit.statistics import positives_in, split_statistics
from ccd.analysis.exploring.map_data import ColourBy, MapStyle
from ccd.analysis.exploring.spaces import UmapSettings
from ccd.base.errors import UserError
from ccd.base.text import counted
from ccd.cli.console import console_progress
from ccd.cli.options import AsJson, Changes, Identify, ProjectFolder, RunId, parse_changes, report
from ccd.domain.concepts import find_concept
from ccd.domain.splits import Split
from ccd.formats.figures import write_charts
from ccd.formats.reports import as_columns
from ccd.presentation.audit import (
    STATISTICS_HEADINGS,
    fault_lists,
    frequency_chart,
    statistics_json,
    statistics_rows,
    statistics_sentence,
)
from ccd.services.features import choose_source
from ccd.services.handlers.dispatch import execute
from ccd.services.requests.exploring import ExportMap, FindDuplicates
from ccd.storage.project import Project

_ENTRIES_SHOWN = 10
Concepts = Annotated[list[str] | None, Option("--concept", help="A concept's code or name. May be repeated.")]


class Method(StrEnum):
    UMAP = "umap"
    PCA = "pca"


def map_(
    project: ProjectFolder,
    out: Annotated[Path, Argument(metavar="OUT", help="Coordinates as .csv, or a figure as .png or .svg.")],
    method: Method = Method.UMAP,
    neighbours: Annotated[int, Option(min=2, max=200)] = 15,
    min_distance: Annotated[float, Option(min=0, max=0.99)] = 0.1,
    seed: Annotated[int, Option(min=0, max=2**31 - 1)] = 0,
    colour: Annotated[str | None, Option(help="concepts, score, f1, split or status.")] = None,
    concepts: Concepts = None,
    colour_blind: Annotated[bool, Option("--colour-blind", help="Other colours than red, green and blue.")] = False,
    sample: Annotated[float, Option(min=0.001, max=1, help="Show this stratified share of the images.")] = 1,
    hide_outliers: Annotated[bool, Option("--hide-outliers")] = False,
    detector: Annotated[str | None, Option(help="One with nothing to learn needs no run.")] = None,
    settings: Changes = None,
    run: RunId = None,
    identify: Identify = False,
    as_json: AsJson = False,
) -> None:
    """Write a map of the images' features."""
    colour = (colour or ("concepts" if concepts else "split")).lower()
    if colour not in list(ColourBy) or len(concepts or ()) > 3 or (colour in ("concepts", "score") and not concepts):
        raise UserError("--colour takes split, status or f1; concepts with one to three --concept; or score with one.")
    with Project(project) as opened, console_progress() as progress:
        chosen = tuple(find_concept(opened.concepts, text) for text in concepts or ())
        map_style = MapStyle(ColourBy(colour), chosen, colour_blind, sample, hide_outliers)
        umap = UmapSettings(neighbours, min_distance, seed) if method is Method.UMAP else None
        source = choose_source(opened, run, detector, parse_changes(settings))
        count = execute(ExportMap(out, source, umap, map_style, identify), progress, opened)
    report(as_json, {"path": str(out), "images": count, "method": method}, f"Wrote {counted(count, 'image')} to {out}")


def audit(
    project: ProjectFolder,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Write the concepts' frequencies: .png, .svg, .csv.")
    ] = None,
    concepts: Concepts = None,
    run: RunId = None,
    identify: Identify = False,
    as_json: AsJson = False,
) -> None:
    """Report the data set's statistics, leaks, duplicates, likely label errors and unreadable files."""
    with Project(project) as opened, console_progress() as progress:
        marked = [find_concept(opened.concepts, text) for text in concepts or ()]
        loaded = opened.runs.load(run) if run or opened.runs.current else None
        duplicates, truth = execute(FindDuplicates(), progress, opened), opened.truth()
        lists = fault_lists(find_faults(opened, truth, loaded, duplicates), opened, identify)
        ids, splits = opened.exported_ids(identify), split_statistics(truth, opened.images.splits)
        if plot:
            positives = positives_in(truth, opened.images.in_split(Split.TRAIN))
            write_charts([frequency_chart(positives, marked, [c.title for c in opened.concepts])], plot)
    values: dict[str, object] = {"statistics": list(map(statistics_json, splits))}
    lines = list(map(statistics_sentence, splits))
    lines += [as_columns([STATISTICS_HEADINGS, *statistics_rows(splits)])] if splits else []
    for each in lists:
        values[each.key] = each.as_json(ids)
        more = f" (the first {_ENTRIES_SHOWN}; --json has all)" if len(each.entries) > _ENTRIES_SHOWN else ""
        lines.append(f"\n{each.title}: {len(each.entries):,}{more}")
        lines += [as_columns(each.rows(ids, _ENTRIES_SHOWN))] if each.entries else []
    report(as_json, values, *lines)
