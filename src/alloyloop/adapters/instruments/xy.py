"""X-ray patterns as text: a column of angles, one of intensities, and perhaps their errors.

A file counts as a pattern if it ends in `.xy` or `.xye`, or if its titles or header say so. Without
these it needs at least 300 even steps, from 2° or more to between 40° and 170°, with peaks over a
background.
"""

import re

import numpy as np

from alloyloop.adapters.instruments.blocks import Block, blocks_of
from alloyloop.adapters.instruments.diffractograms import TWO_THETA, scan_reading, several_scans
from alloyloop.adapters.instruments.protocol import RawFile, Reading
from alloyloop.domain.arrays import Floats
from alloyloop.domain.diffraction.radiation import ANODES
from alloyloop.domain.errors import Refusal

_ENDINGS = (".xy", ".xye")
_WIDEST_STEP = 0.21
"""The step in degrees of 2θ that every scan stays below."""
_TWO_THETA = re.compile(r"(?<![a-z\d])(2|two)[ _-]?(theta|θ|th\b)", re.IGNORECASE)
_ANGLE = re.compile(r"\W*(angle|pos\b|position|deg)", re.IGNORECASE)
_INTENSITY = re.compile(r"\W*(intens|int\b|i\b|i_?obs|y_?obs|counts?|cts|cps|psd)", re.IGNORECASE)
_UNNAMED = re.compile(r"\W*[xy]?\W*", re.IGNORECASE)
_OTHER_SCAN = re.compile(
    r"rocking|scan ?(type|axis)\W+(omega|theta(?!\W*(2|two))|phi|chi|psi|[xyz])\b", re.IGNORECASE
)
_ANODE = re.compile(
    r"(?i:anode|(?<!sputter )(?<!sputtering )target)[a-zA-Z ]*?\W+"
    rf"({'|'.join(ANODES)})\b(?!-\d*(?!K)[A-Z])"
)
"""Matches the anode in a header, but neither a sputter target nor an alloy such as Fe-Ni."""
_WAVELENGTH = re.compile(
    r"(?:wavelength|lambda|k[ -]?alpha ?1)(?: ?[(\[]\w+[)\]])?[\s:=,;\"]+([0-2][.,]\d{2,})",
    re.IGNORECASE,
)
_NAME = re.compile(r"\b(?:sample(?:[ _]?(?:name|id))?|id)\s*[:=,;\t]\s*\"?([^\"\n,;\t]*)", re.I)
_DATA_LINE = re.compile(r"^[\d \t.,;\"eE+-]*\d[ \t,;\"]+-?\d[\d \t.,;\"eE+-]*\r?$", re.MULTILINE)


def read(file: RawFile) -> Reading | None:
    """The X-ray scan in a text file, or None if nothing shows that the file holds one."""
    is_xy = file.ending in _ENDINGS
    first_tables = blocks_of(file).tables
    if not (
        first_tables
        and 2 <= len(first_tables[-1].titles) <= 3
        and len(first_tables[-1].lines) >= 20
    ):
        if is_xy and not first_tables:
            raise Refusal("It has no columns of angles and intensities.")
        return None
    start = file.text[:20_000]
    head = start[: data_line.start()] if (data_line := _DATA_LINE.search(start)) else ""
    if len(columns := _angle_first(first_tables[-1])) < 2:
        return None
    angle, intensity = (first_tables[-1].header[column] for column in columns)
    is_titled = bool(_TWO_THETA.search(angle) or _ANGLE.match(angle)) and _INTENSITY.match(
        intensity
    )
    is_untitled = _UNNAMED.fullmatch(angle) and _UNNAMED.fullmatch(intensity)
    if not (is_xy or is_titled or is_untitled):
        return None
    is_declared = is_xy or _TWO_THETA.search(f"{head} {angle}") or _ANODE.search(head)
    x = _points(first_tables[-1], columns)[0]
    # A list of peaks has the same titles, but wide steps.
    is_scan = (
        np.median(np.abs(np.diff(x))) < _WIDEST_STEP if is_declared else _has_steps_of_a_scan(x)
    )
    if not (is_xy or is_scan):
        return None
    tables = [table for table in blocks_of(file, whole=True).tables if len(table.lines) >= 20]
    names, header = (
        [name.strip() for name in _NAME.findall(head) if name.strip()],
        head.splitlines(),
    )
    is_one_scan = len(tables) == 1
    x, y = _points(tables[0] if is_one_scan else first_tables[-1], columns)
    if not (is_declared or _looks_like_a_pattern(x, y)):
        return None
    if not is_one_scan or (np.diff(x).min(initial=0) < 0 < np.diff(x).max(initial=0)):
        return several_scans(names, header) if is_xy or is_titled else None
    is_other = _OTHER_SCAN.search(head) or re.match(
        r"\W*(omega|ω|theta|phi|chi|q|d)\b", angle, re.I
    )
    axis = (angle or "Position") if is_other else TWO_THETA
    return scan_reading(axis, x, y, _wavelength(head), names, header)


def _angle_first(table: Block) -> list[int]:
    """The positions of the first two columns with numbers, in the order (angle, intensity)."""
    filled = np.flatnonzero(np.isfinite(table.numbers).any(axis=0))[:2].tolist()
    return sorted(filled, key=lambda column: bool(_INTENSITY.match(table.header[column])))


def _points(table: Block, columns: list[int]) -> tuple[Floats, Floats]:
    """The angles and the intensities in two columns of a table.

    Rows without a number, such as one that is cut off, are left out if they are fewer than 2%.
    """
    numbers = table.numbers[:, columns]
    is_whole = np.isfinite(numbers).all(axis=1)
    x, y = (numbers[is_whole] if is_whole.mean() > 0.98 else numbers).T
    return x, y


def _has_steps_of_a_scan(x: Floats) -> bool:
    """Whether `x` starts between 2° and 60°, and rises in even steps below `_WIDEST_STEP`."""
    steps = np.diff(x)
    step = np.median(steps)
    return bool(
        2 <= x[0] <= 60 and 0.001 < step < _WIDEST_STEP and (abs(steps - step) < step / 2).all()
    )


def _looks_like_a_pattern(x: Floats, y: Floats) -> bool:
    """Whether the points look like an XRD pattern, with peaks over a noisy background.

    It needs at least 300 evenly spaced points that end between 40° and 170°.
    """
    if len(x) < 300 or not _has_steps_of_a_scan(x) or not 40 <= x[-1] <= 170 or y.min() < 0:
        return False
    rises = np.diff(y) > 0
    return bool(np.median(y) - y.min() < np.ptp(y) / 3 and (rises[1:] != rises[:-1]).mean() > 0.2)


def _wavelength(head: str) -> float | None:
    """The wavelength in Å that the header states or implies by its anode, or None."""
    if stated := _WAVELENGTH.search(head):
        value = float(stated[1].replace(",", "."))
        return (
            10 * value if re.search(r"\bnm\b", head[stated.start() : stated.end() + 4]) else value
        )
    return ANODES[anode[1]].alpha1 if (anode := _ANODE.search(head)) else None
