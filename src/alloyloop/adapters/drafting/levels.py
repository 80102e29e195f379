"""The levels that a draft gives its process variables."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import permutations
from math import ceil
from statistics import mode

from alloyloop.adapters.drafting.columns import Cells, ColumnContents, plain, usual_range
from alloyloop.adapters.drafting.roles import MAX_CHOICES, ColumnRoles, ColumnUse
from alloyloop.adapters.spec_template import DraftKey
from alloyloop.domain.quantities.vocabulary import is_room_temperature
from alloyloop.domain.text import fold

_MEASURES = re.compile(r"\b(time|duration|temperature|t|p|of|h|min|s|[ckf])\b")
_VAGUE = {"other", "others", "unspecified", "notspecified", "misc", "various"}
_FURNACE_STEP = 5
_CLOSE = 50
"""The gap in degrees between two temperature ranges beyond which they need no constraint."""


@dataclass(eq=False)
class DraftVariable:
    """A process variable that is being drafted from one column of the table."""

    name: str
    contents: ColumnContents
    settings: list[DraftKey] = field(default_factory=list)
    """The lines of its [[process]] section that give its levels, its range or its fixed value."""
    span: tuple[float, float] | None = None
    """The lowest and highest value that may be proposed, if the search chooses a number."""

    @property
    def cells(self) -> Cells:
        return self.contents.cells

    @property
    def numeric(self) -> bool:
        return self.contents.is_numeric

    @property
    def is_time(self) -> bool:
        return self.numeric and self.contents.dimension == "time"

    @property
    def is_temperature(self) -> bool:
        return self.numeric and self.contents.dimension == "temperature"


def process_sections(
    variables: list[DraftVariable],
    roles: ColumnRoles,
    rows: list[int],
    are_all_that_varies: bool = False,
) -> tuple[list[list[DraftKey]], list[str]]:
    """Returns the lines of each [[process]] section, and the constraints between the variables.

    `rows` has the row numbers of the main family of alloys. `are_all_that_varies` says that the
    alloy is fixed, in which case numeric levels become ranges.
    """
    for variable in variables:
        if (decision := roles.decisions[variable.contents.position]).use == ColumnUse.HELD:
            remark = f"GUESS: {decision.why}; new samples get the commonest"
            usual = roles.held[variable.contents.position]
            variable.settings = [_every_level(variable), DraftKey("fixed", usual, remark)]
    _choose_levels([variable for variable in variables if not variable.settings], rows)
    for variable in variables:
        if not (are_all_that_varies and variable.span):
            continue
        if variable.span[0] < variable.span[1] and variable.settings[0].key == "levels":
            # The table's own levels may all have been tried.
            variable.settings[0] = replace(
                variable.settings[0], key="range", value=[*map(plain, variable.span)]
            )
    sections = []
    for variable in variables:
        named = [DraftKey("name", variable.name), DraftKey("column", variable.contents.title)]
        if variable.numeric and variable.contents.unit and not variable.contents.column.unit:
            named.append(DraftKey("unit", variable.contents.unit))
        sections.append([*named, *variable.settings])
    return sections, list(_temperature_constraints(variables, rows))


def _every_level(variable: DraftVariable, *more: float) -> DraftKey:
    """The `levels` or `range` line that covers every value in the column, and those in `more`."""
    if not variable.numeric:
        return DraftKey(
            "levels", [text for text, _ in Counter(variable.cells.values()).most_common()]
        )
    values = sorted({*map(float, variable.cells.values()), *more})
    if len(values) > MAX_CHOICES:
        return DraftKey("range", [plain(values[0]), plain(values[-1])])
    return DraftKey("levels", list(map(plain, values)))


def _choose_levels(variables: list[DraftVariable], rows: list[int]) -> None:
    """Sets each variable's `settings`, its lines of levels or range, from these table rows.

    A route, which is a column of words or of 0 and 1, is held at its commonest level, unless it is
    the only variable and all its levels are common. The numbers then come from the rows of that
    route.
    """
    routes = [
        variable
        for variable in variables
        if not variable.numeric or {*variable.cells.values()} <= {0, 1}
    ]
    for variable in routes:
        variable.settings = [_every_level(variable)]
        counts = Counter(variable.cells[row] for row in rows if row in variable.cells)
        counts = counts or Counter(variable.cells.values())
        levels = set(variable.cells.values())
        known = all(20 * counts[x] >= counts.total() and fold(str(x)) not in _VAGUE for x in levels)
        if len(levels) > 1 and not (len(variables) == 1 and known and len(levels) <= MAX_CHOICES):
            usual = max(counts, key=lambda level: (fold(str(level)) not in _VAGUE, counts[level]))
            remark = "GUESS: new samples take the commonest route; the others inform the models"
            variable.settings.append(DraftKey("fixed", usual, remark))
            rows = [row for row in rows if variable.cells.get(row) == usual] or rows
        else:
            variable.settings = [
                DraftKey("levels", variable.settings[0].value, "GUESS: a treatment")
            ]
    steps: dict[str, list[DraftVariable]] = defaultdict(list)
    step = ""
    for variable in (variable for variable in variables if variable not in routes):
        stem = _MEASURES.sub("", variable.contents.words).replace(" ", "")
        # A time belongs to the temperature before it, whatever each is called.
        follows = (
            steps[step] and steps[step][-1].contents.position == variable.contents.position - 1
        )
        if variable.is_time and follows and steps[step][-1].is_temperature:
            stem = ""
        step = re.sub(r"(e?ing|ed|e)\b", "", stem) or step
        steps[step].append(variable)
    steps = {step: same for step, same in steps.items() if same}
    leads = {
        step: max(same, key=lambda variable: variable.is_temperature)
        for step, same in steps.items()
    }
    for lead in (
        variable for variable in leads.values() if variable.is_temperature or variable.is_time
    ):
        # A step that most rows skip belongs to another route, with other settings elsewhere too.
        if 2 * len(rare := {*_rows_with_step(lead, rows)}) < len(rows):
            rows = [row for row in rows if row not in rare]
    for step, same in steps.items():
        done = _rows_with_step(leads[step], rows)
        for variable in same:
            values = [float(variable.cells[row]) for row in rows if row in variable.cells]
            if values and len(same) == 1 and not (variable.is_temperature or variable.is_time):
                # No rolling is as much a setting as 50% is.
                variable.settings = _offered(variable, values, "")
                continue
            variable.settings = _numeric_levels(
                variable, done if 2 * len(done) >= len(rows) else [], rows
            )


def _rows_with_step(variable: DraftVariable, rows: Collection[int]) -> list[int]:
    """The row numbers in `rows` in which this treatment was done: its value is not 0 or blank.

    Room temperature also counts as not done, if the variable is a temperature with a value above
    400.
    """
    values = {row: float(variable.cells.get(row, 0)) for row in rows}
    is_furnace = variable.is_temperature and max(values.values()) > 400
    skipped = (
        row
        for row, x in values.items()
        if x == 0 or (is_furnace and is_room_temperature(x, variable.contents.unit))
    )
    return sorted(values.keys() - {*skipped})


def _numeric_levels(variable: DraftVariable, done: list[int], rows: list[int]) -> list[DraftKey]:
    """The spec lines for a temperature or time: levels or a range of its values in the rows `done`.

    `done` has the numbers of the rows in which the step was done. If they have no value, the
    variable is fixed at the commonest value that means a skipped step, such as 0.
    """
    if not (
        values := [
            float(variable.cells[row]) for row in _rows_with_step(variable, done or rows) if done
        ]
    ):
        skipped = Counter(
            variable.cells.get(row, 0) for row in {*rows} - {*_rows_with_step(variable, rows)}
        )
        fixed = skipped.most_common(1)[0][0] if skipped else 0
        remark = f"GUESS: {fixed} means that the step is skipped, as it is in most rows"
        return [_every_level(variable, float(fixed)), DraftKey("fixed", fixed, remark)]
    if len(values) < len(rows):
        return _offered(variable, values, "; rows without it count, but new samples get it")
    return _offered(variable, values, "")


def _offered(variable: DraftVariable, values: list[float], remark_end: str) -> list[DraftKey]:
    """The spec's `levels` or `range` lines that cover these values, without outliers.

    It also sets the variable's `span`. `remark_end` is appended to the comment.
    """
    low, high = usual_range([*filter(None, values)] or [0], 3 if variable.is_time else 0.25)
    levels = sorted({plain(value) for value in values if low <= value <= high or not value})
    variable.span, remark = (low, high), f"GUESS: a treatment, as far as the table goes{remark_end}"
    if len(levels) <= MAX_CHOICES:
        return [DraftKey("levels", levels, remark)]
    if not (variable.is_temperature and 50 <= high - low < 5000):
        return [DraftKey("range", [levels[0], levels[-1]], remark)]
    # Kelvins that were round in °C end in 3 or 8.
    offset = mode(round(level) % _FURNACE_STEP for level in levels)
    first = ceil((low - offset) / _FURNACE_STEP) * _FURNACE_STEP + offset
    return [DraftKey("range", [first, levels[-1]], remark), DraftKey("step", _FURNACE_STEP)]


def _temperature_constraints(variables: list[DraftVariable], rows: list[int]) -> Iterator[str]:
    """Yields constraints that keep one temperature below another, where the table always does.

    An example is ageing below the solution temperature.
    """
    temperatures = [
        (variable, variable.span)
        for variable in variables
        if variable.is_temperature and variable.span
    ]
    for (cool, (_, highest)), (hot, (lowest, _)) in permutations(temperatures, 2):
        both = _rows_with_step(hot, _rows_with_step(cool, rows))
        gaps = sorted(float(hot.cells[row]) - float(cool.cells[row]) for row in both)
        if len(gaps) > 2 and (least := gaps[len(gaps) // 50]) > 0:
            gap = plain(least // _FURNACE_STEP * _FURNACE_STEP)
            if highest > lowest - min(gap, _CLOSE):
                yield f"{cool.name} <= {hot.name} - {gap}"
