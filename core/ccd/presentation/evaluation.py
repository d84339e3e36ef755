"""A run's held-out figures, as sentences, tables and JSON."""

from dataclasses import fields
from typing import Any

from ccd.analysis.evaluation import ConceptResult, Evaluation
from ccd.base.text import counted
from ccd.domain.aim import Aim
from ccd.domain.confusion import Confusion
from ccd.domain.intervals import Estimate
from ccd.domain.metrics import Metrics
from ccd.domain.splits import Split
from ccd.formats.reports import as_columns

MOST_CONCEPT_ROWS = 25
_MOST_NAMED, _MOST_IN_BRIEF = 3, 14
_SPLIT_NAMES = {Split.TRAIN: "training", Split.VALID: "validation", Split.TEST: "test"}
_CONCEPT_HEADINGS = [
    *("Concept", "Threshold", "Sensitivity", "Precision (PPV)", "Specificity", "NPV"),
    *("Found", "Missed", "False alarms", "Cleared", "AUC"),
]
NOT_JUDGED = "No labelled validation image can judge it yet."


def whole_percent(share: float) -> str:
    """Without the sign. A share that is not 0 or 1 is never rounded to either."""
    if 0.995 <= share < 1 or 0 < share < 0.005:
        return f"{min(max(100 * share, 0.1), 99.9):.1f}"
    return f"{100 * share:.0f}"


def share_text(share: Estimate) -> str:
    """As `83% (71–92)`."""
    if share.value is None:
        return "–"
    return f"{whole_percent(share.value)}% ({whole_percent(share.low)}–{whole_percent(share.high)})"


def score_text(score: Estimate, digits: int = 3) -> str:
    """As `0.697 (0.680–0.713)`."""
    return "–" if score.value is None else f"{score.value:.{digits}f} ({score.low:.{digits}f}–{score.high:.{digits}f})"


def images_text(evaluation: Evaluation, kind: str = "validation") -> str:
    images = counted(evaluation.images, f"{kind} image".strip())
    return (
        images if evaluation.patients == evaluation.images else f"{images} of {counted(evaluation.patients, 'patient')}"
    )


def confusion_sentences(table: Confusion) -> str:
    """All of one concept's 2×2 table, in a clinician's words."""
    suggested, rest = table.true_positives + table.false_positives, table.true_negatives + table.false_negatives
    parts = [
        (
            table.sensitivity,
            "It finds {:,} of the {:,} that have it",
            table.true_positives,
            table.positives,
            "sensitivity",
        ),
        (
            table.specificity,
            "It clears {:,} of the {:,} that do not",
            table.true_negatives,
            table.negatives,
            "specificity",
        ),
        (table.ppv, "Where it is suggested, {:,} of {:,} have it", table.true_positives, suggested, "PPV"),
        (table.npv, "Where it is not, {:,} of {:,} are free of it", table.true_negatives, rest, "NPV"),
    ]
    sentences = [
        f"{words.format(part, whole)}: {name} {share_text(share)}."
        for share, words, part, whole, name in parts
        if whole
    ]
    return " ".join(sentences + ["It is never suggested."] * (not suggested))


def confusion_cells(table: Confusion) -> list[list[str]]:
    """The 2×2 table with its margins, as four rows of four cells."""
    return [
        ["", "Has it", "Does not have it", "95% intervals in brackets"],
        [
            "Suggested",
            f"{table.true_positives:,} found",
            counted(table.false_positives, "false alarm"),
            f"PPV {share_text(table.ppv)}",
        ],
        [
            "Not suggested",
            f"{table.false_negatives:,} missed",
            f"{table.true_negatives:,} cleared",
            f"NPV {share_text(table.npv)}",
        ],
        [
            "",
            f"Sensitivity {share_text(table.sensitivity)}",
            f"Specificity {share_text(table.specificity)}",
            f"F1 {score_text(table.f1, 2)}",
        ],
    ]


def concept_phrase(result: ConceptResult) -> str:
    table = result.confusion
    precision = "never suggested" if table.ppv.value is None else f"precision {share_text(table.ppv)}"
    found = f"finds {table.true_positives:,} of {table.positives:,}"
    return f"{result.title}: {found}, sensitivity {share_text(table.sensitivity)}, {precision}"


def choice_caveat(evaluation: Evaluation) -> str:
    """A sentence to append, or nothing."""
    return (
        " These images also picked its epoch or its concepts, which flatters it a little." * evaluation.chose_on_these
    )


def score_sentence(evaluation: Evaluation, kind: str = "validation") -> str:
    """The figure that ranks runs, with its interval, its count and the best constant answer."""
    score, images = evaluation.headline, images_text(evaluation, kind)
    if score.value is None:
        return f"None of the {images} has any concept, so sensitivity is unknown."
    figure = f"{score.value:.3f} (95% interval {score.low:.3f} to {score.high:.3f}) on {images}"
    caveat = choice_caveat(evaluation)
    if evaluation.aim is Aim.CHALLENGE:
        return f"F1 {figure}; the best constant answer scores {evaluation.baseline_f1:.3f}.{caveat}"
    concepts = len(_with_positives(evaluation))
    name = "F1" if concepts == 1 else f"Mean F1 of {concepts:,} concepts"
    constant = f"always suggesting {'it' if concepts == 1 else 'all'} scores {evaluation.baseline:.3f}"
    return f"{name} {figure}; {constant}.{caveat}"


def headline(evaluation: Evaluation | None, kind: str = "validation") -> str:
    """One short paragraph for a banner. For findings it names the concepts, or the least and the most sensitive."""
    if evaluation is None:
        return NOT_JUDGED
    results = _with_positives(evaluation)
    if evaluation.aim is Aim.CHALLENGE or not results:
        return score_sentence(evaluation, kind)
    images = images_text(evaluation, kind)
    if len(results) <= _MOST_NAMED:
        phrases = " ".join(f"{concept_phrase(each)}." for each in results)
        return f"On {images}, with 95% intervals. {phrases}{choice_caveat(evaluation)}"
    # A concept with one or two positives is at 0% or 100% by luck, and would always be the one named.
    enough = [each for each in results if each.confusion.positives >= 5]
    ordered = sorted(enough if len(enough) > 1 else results, key=lambda each: each.confusion.sensitivity.value or 0)
    weakest, strongest = concept_phrase(ordered[0]), concept_phrase(ordered[-1])
    extremes = f"The least sensitive is {weakest}. The most is {strongest}."
    return f"{len(results):,} concepts on {images}. {extremes}{choice_caveat(evaluation)}"


def concepts_in_brief(evaluation: Evaluation | None) -> str:
    """As `headline`, but for findings it lists more concepts and leaves their intervals out."""
    if (
        evaluation is None
        or evaluation.aim is Aim.CHALLENGE
        or len(results := _with_positives(evaluation)) <= _MOST_NAMED
    ):
        return headline(evaluation)
    listed = sorted(results[:_MOST_IN_BRIEF], key=lambda each: each.confusion.sensitivity.value or 0)
    text = " · ".join(f"{each.title[:24]} {sensitivity_and_precision(each.confusion)}" for each in listed)
    more = f", and {len(results) - len(listed):,} rarer ones under Thresholds" * (len(results) > len(listed))
    return f"Sensitivity / precision: {text}{more}.{choice_caveat(evaluation)}"


def sensitivity_and_precision(table: Confusion) -> str:
    shares = table.sensitivity.value, table.ppv.value
    return " / ".join("–" if share is None else f"{whole_percent(share)}%" for share in shares)


def concept_rows(evaluation: Evaluation) -> list[list[str]]:
    """With headings. The commonest concepts that any image has or is given."""
    rows = [_CONCEPT_HEADINGS]
    for result in _worth_a_row(evaluation)[:MOST_CONCEPT_ROWS]:
        table = result.confusion
        shares = map(share_text, (table.sensitivity, table.ppv, table.specificity, table.npv))
        counts = table.true_positives, table.false_negatives, table.false_positives, table.true_negatives
        threshold = "none" if result.threshold is None else f"{result.threshold:.1%}"
        rows.append([result.title[:40], threshold, *shares, *map("{:,}".format, counts), score_text(result.auc, 2)])
    return rows if evaluation.macro_auc is not None else [row[:-1] for row in rows]


def summary_lines(evaluation: Evaluation | None, kind: str = "validation") -> list[str]:
    """What `train` and `tune` print: the headline figure, and for findings the table of concepts before it."""
    if evaluation is None:
        return [NOT_JUDGED]
    if evaluation.aim is Aim.CHALLENGE:
        return [score_sentence(evaluation, kind)]
    return [*concept_lines(evaluation), score_sentence(evaluation, kind)]


def concept_lines(evaluation: Evaluation) -> list[str]:
    lines = [as_columns(concept_rows(evaluation))]
    if (more := len(_worth_a_row(evaluation)) - MOST_CONCEPT_ROWS) > 0:
        lines.append(f"And {counted(more, 'rarer concept')}: see ccd evaluate --json.")
    return [*lines, "Brackets hold 95% intervals. Found and missed images have the concept; the others do not."]


def evaluation_lines(evaluation: Evaluation, split: Split) -> list[str]:
    """What `evaluate` prints."""
    lines = [f"Run {evaluation.run}, with the aim {evaluation.aim}.", *summary_lines(evaluation, _SPLIT_NAMES[split])]
    rows = []
    if evaluation.aim is Aim.CHALLENGE:
        rows += [["precision", score_text(evaluation.share_right)], ["recall", score_text(evaluation.share_found)]]
        rows += [[name, f"{getattr(evaluation, name):.4g}"] for name in ("exact_match", "hamming_loss", "micro_f1")]
        rows += [["macro_f1", score_text(Estimate(evaluation.macro_f1, *evaluation.macro_f1_interval))]]
    rows += [[name, f"{value:.3f}"] for name in ("macro_auc", "macro_ap") if (value := getattr(evaluation, name))]
    lines += [f"  {name:13} {value}" for name, value in rows]
    if evaluation.aim is Aim.FINDINGS:
        f1 = score_text(Estimate(evaluation.f1, *evaluation.interval))
        constant = f"the best constant answer scores {evaluation.baseline_f1:.3f}"
        lines.append(f"The exported lists have a mean F1 over images of {f1}; {constant}.")
    if evaluation.is_cross_fitted:
        lines.append("Thresholds were chosen on these images, so each patient is judged by ones chosen without them.")
    return lines


def metrics_json(evaluation: Evaluation) -> dict[str, Any]:
    return {field.name: getattr(evaluation, field.name) for field in fields(Metrics)}


def summary_json(evaluation: Evaluation | None) -> dict[str, Any]:
    """The keys that go beside any `f1`: its count, interval and baseline, and for findings each concept's figures."""
    names = "images", "patients", "interval", "baseline_f1", "macro_f1", "macro_f1_interval", "baseline_macro_f1"
    if evaluation is None:
        return dict.fromkeys(names) | {"images": 0, "patients": 0}
    values = {"aim": evaluation.aim.value, "chose_on_these_images": evaluation.chose_on_these}
    values |= {name: getattr(evaluation, name) for name in names}
    return values | ({"per_concept": concepts_json(evaluation)} if evaluation.aim is Aim.FINDINGS else {})


def evaluation_json(evaluation: Evaluation) -> dict[str, Any]:
    values = metrics_json(evaluation) | summary_json(evaluation) | {"cross_fitted": evaluation.is_cross_fitted}
    rankings = {"macro_auc": evaluation.macro_auc, "macro_ap": evaluation.macro_ap}
    return values | rankings | {"per_concept": concepts_json(evaluation)}


def concepts_json(evaluation: Evaluation) -> dict[str, Any]:
    return {code: concept_json(result) for code, result in evaluation.per_concept.items()}


def concept_json(result: ConceptResult) -> dict[str, Any]:
    table = result.confusion
    figures = {name: getattr(table, name) for name in ("sensitivity", "specificity", "ppv", "npv", "f1")}
    figures |= {"auc": result.auc, "ap": result.ap}
    counts = table.true_positives, table.false_positives, table.false_negatives, table.true_negatives
    return {
        "name": result.title,
        "threshold": result.threshold,
        "positives": table.positives,
        **{name: figure.value for name, figure in figures.items()},
        "counts": dict(zip(("tp", "fp", "fn", "tn"), counts, strict=True)),
        "intervals": {name: figure.interval for name, figure in figures.items() if figure.value is not None},
    }


def _with_positives(evaluation: Evaluation) -> list[ConceptResult]:
    return [result for result in evaluation.per_concept.values() if result.confusion.positives]


def _worth_a_row(evaluation: Evaluation) -> list[ConceptResult]:
    return [
        each for each in evaluation.per_concept.values() if each.confusion.positives or each.confusion.false_positives
    ]
