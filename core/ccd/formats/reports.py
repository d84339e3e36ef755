"""Tables of text as CSV, Markdown or LaTeX. The first row is the header."""

import csv
import io
import re
from collections.abc import Callable, Sequence

from ccd.formats.tables import as_text_cell

Rows = Sequence[Sequence[str]]
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"} | {mark: f"\\{mark}" for mark in "&%$#_{}"}


def as_csv(rows: Rows) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_text_cell, row) for row in rows)
    return text.getvalue()


def as_markdown(rows: Rows) -> str:
    lines = ["| " + " | ".join(re.sub(r"([\\|*_`<\[])", r"\\\1", cell) for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:], ""])


def as_latex(rows: Rows) -> str:
    lines = [" & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in rows]
    start = rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}"
    return "\n".join([start, r"\hline", lines[0], r"\hline", *lines[1:], r"\hline", r"\end{tabular}", ""])


def as_columns(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


BY_SUFFIX: dict[str, Callable[[Rows], str]] = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
