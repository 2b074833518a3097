"""Numbers in delimited text, as NumPy, pandas, R and spreadsheets write them."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from statistics import median_high

import numpy as np
from jaxtyping import Float

MOST_BYTES = 2**30
_HEAD = 100
"""The lines from which the table's form is taken."""
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "missing"}
_NUMBER = re.compile(r"[-+]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.I)
_SPACE_IN_NUMBER = re.compile(r"[\u00a0\u202f](?=\d{3})(?<=\d.)")
_REMARK = re.compile(r"#(\s.*|[a-z][^!?/]*)?|%.*|(?i:total|sum|mean|average):?", re.DOTALL)
_GROUPED = r"[1-9]\d{0,2}[.,]\d{3}"
INDEX = re.compile(r"|#|unnamed.*|(.*[_ ])?(id|index|idx|no\.?|nr\.?|row|sample|case|run)", re.I)
COORDINATE = re.compile(r"(x|t|time)\b.*", re.I)

Line = tuple[int, list[str]]
"""A line's number and its cells."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    """A name for each column of values, or none."""
    labels: list[str]
    """The first column, if it is text."""
    values: Float[np.ndarray, "row column"]


def read_table(path: Path) -> Table:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"the limit for text is {MOST_BYTES // 2**30} GiB. Save it as NumPy")
    written = _SPACE_IN_NUMBER.sub("", path.read_text("utf-8-sig", errors="replace"))
    text = unicodedata.normalize("NFKC", written).replace("−", "-").split("\n")
    delimiter = _delimiter(text)
    head = list(islice(_lines(text, delimiter), _HEAD))
    width, words = _columns([cells for _, cells in head])
    columns = [column for column in range(width) if column not in words]
    header, start = _header(head, width, columns)

    def body() -> Iterator[Line]:
        lines = dropwhile(lambda line: line[0] < start, _lines(text, delimiter))
        return (line for line in lines if not _is_remark(line[1]))

    whole_numbers = (re.fullmatch(r"-?\d+,\d+", ",".join(cells)) for _, cells in body())
    if delimiter == "," and not header and all(whole_numbers):
        raise ValueError(
            f"{text[start - 1]} in line {start} may be one number or two. "
            "Add a header, or write decimal points"
        )
    plain = delimiter == "," and '"' not in written
    marks = {} if plain else _decimal_marks(body(), delimiter)
    labels, rows = [], []
    for number, cells in body():
        if len(cells) <= columns[-1] or any(cells[width:]):
            raise ValueError(f"line {number} has {len(cells)} cells, and others have {width}")
        labels += cells[: 0 in words]
        rows.append(_numbers([cells[column] for column in columns], marks, number))
    values = np.array(rows)
    header = [header[column] for column in columns if header]
    # Spreadsheets fill lines up with empty cells.
    filled = ~np.isnan(values).all(axis=0) | [bool(name) for name in header or [""]]
    end = np.flatnonzero(filled).max(initial=0) + 1
    return Table(header[:end], labels, values[:, :end])


def _lines(text: list[str], delimiter: str) -> Iterator[Line]:
    """Those that are not blank."""
    lines = map(str.strip, text) if delimiter == " " else text
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    stripped = (list(map(str.strip, cells)) for cells in reader)
    return ((reader.line_num, cells) for cells in stripped if any(cells))


def _delimiter(text: list[str]) -> str:
    """The first that splits the last lines into numbers. A comma may be a decimal mark."""
    last = [line for line in text[-_HEAD:] if re.search(r"\d", line)][-20:]

    def splits(delimiter: str) -> bool:
        rows = [cells for _, cells in _lines(last, delimiter)]
        split = [cells for cells in rows if len(cells) > 1 and 2 * _count(cells) >= _width(cells)]
        return 2 * len(split) > len(rows)

    spaced = not any(re.search(r',\s|\s,|"', line) for line in last)
    return next(filter(splits, ";\t|" + " " * spaced), ",")


def _columns(head: list[list[str]]) -> tuple[int, set[int]]:
    """How many cells the lines of numbers have, and which of those are text."""
    rows = [cells for cells in head if _count(cells) and not _is_remark(cells)]
    if not rows:
        raise ValueError("it holds no table of numbers in UTF-8 text")
    rows = rows[len(rows) // 2 :]  # past any title
    words = Counter(at for cells in rows for at, cell in enumerate(cells) if not _is_value(cell))
    return median_high(map(len, rows)), {at for at in words if 2 * words[at] > len(rows)}


def _header(head: list[Line], width: int, columns: list[int]) -> tuple[list[str], int]:
    """The name of each column or of none, and the line on which the values start."""

    def is_data(cells: list[str]) -> bool:
        values = [cell for at, cell in enumerate(cells) if at in numeric and _is_value(cell)]
        words = sum(at in numeric and not _is_value(cell) for at, cell in enumerate(cells))
        title = not _is_value(cells[0]) and _count(cells) == 1 < len(columns) - 1
        return _count(values) > 0 and len(values) >= words and not (title or _is_remark(cells))

    numeric = set(columns)
    first = next((at for at, (_, cells) in enumerate(head) if is_data(cells)), None)
    if first is None:
        raise ValueError("it holds no table of numbers in UTF-8 text")
    below = [cells for _, cells in head[first + 1 :]]
    if below and _is_numeric_header(head[first][1][: _width(head[first][1])], below):
        return _fitted(head[first][1], width), head[first + 1][0]
    # A title is narrower than the table, and a line of units follows the header.
    needed = max(_width(head[first][1]) - 1, min(len(columns), 2))
    wide = [cells for _, cells in head[:first] if sum(map(bool, cells)) >= needed]
    return _fitted(wide[0], width) if wide else [], head[first][0]


def _fitted(header: list[str], width: int) -> list[str]:
    """NumPy starts a header with #, and R leaves out the cell above the rows' names."""
    header = header[header[0] == "#" and len(header) > width :][:width]
    return [""] * (width - len(header)) + [name.lstrip("# ") for name in header]


def _is_numeric_header(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a first line numbers the columns, or gives their coordinates after a corner cell."""
    if is_number(cells[0]):
        return counts_up(cells) and not all(c.isdigit() for row in below for c in row if c)
    points = [float(cell.replace(",", ".")) for cell in cells[1:] if _is_plain(cell)]
    if len(points) < len(cells) - 1 or points not in (sorted(points), sorted(points)[::-1]):
        return False
    # An empty corner may also be a missing value, unless the rows are numbered or named.
    firsts = [row[0] for row in below]
    indexed = not any(map(_is_value, firsts)) or all(
        re.fullmatch(r"\d+([.,]0*)?", c) for c in firsts
    )
    return bool(COORDINATE.fullmatch(cells[0]) or (indexed and INDEX.fullmatch(cells[0])))


def _is_remark(cells: list[str]) -> bool:
    return bool(_REMARK.fullmatch(cells[0]))


def _decimal_marks(rows: Iterator[Line], delimiter: str) -> dict[int, str | None]:
    """A translation that leaves a decimal point and no separators of thousands."""
    # A mark is the decimal one if a cell shows that it cannot separate thousands.
    patterns = {
        mark: rf"(?!{_GROUPED}$)(\d*|\d{{1,3}}([{other}]\d{{3}})+)[{mark}]\d+([eE][-+]?\d+)?"
        for mark, other in (".,", ",.")
    }
    patterns["either"] = _GROUPED if delimiter == ";" else _GROUPED.replace(".", "")
    found: dict[str, str] = {}
    for number, cells in rows:
        line = "\n".join(cells)
        for mark in set(patterns) - set(found):
            possible = mark in line or mark == "either"
            if possible and (cell := re.search(rf"^[-+]?{patterns[mark]}$", line, re.MULTILINE)):
                found[mark] = f"{cell[0]} in line {number}"
    if {".", ","} <= set(found):
        raise ValueError(f"{found['.']} and {found[',']} have different decimal marks. Use one")
    if set(found) == {"either"}:
        raise ValueError(
            f"the mark in {found['either']} may be a decimal one or separate thousands. Save the "
            "table with commas between its cells, and with decimal points"
        )
    return {ord("."): None, ord(","): "."} if "," in found else {ord(","): None}


def _numbers(cells: list[str], marks: dict[int, str | None], line: int) -> Float[np.ndarray, " n"]:
    written = [cell.translate(marks) for cell in cells] if marks else cells
    try:
        return np.array(written, float)
    except ValueError:
        if words := [cell for cell in cells if not _is_value(cell)]:
            raise ValueError(f"{words[0][:40]!r} in line {line} is no number") from None
        return np.array(["nan" if cell.lower() in _MISSING else cell for cell in written], float)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def counts_up(cells: list[str]) -> bool:
    return any(cells == [str(start + n) for n in range(len(cells))] for start in (0, 1))


def _is_plain(cell: str) -> bool:
    return is_number(cell) and cell.count(".") + cell.count(",") < 2


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower() in _MISSING


def _count(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _width(cells: list[str]) -> int:
    """Without the empty cells at the end."""
    return max(position for position, cell in enumerate(cells, 1) if cell)
