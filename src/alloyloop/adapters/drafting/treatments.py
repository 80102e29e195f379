"""Treatment columns as process variables, and test conditions as `where`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import permutations
from math import ceil
from statistics import mode

from alloyloop.adapters.drafting.columns import (
    numbers,
    plain,
    texts,
    unit_in_cells,
    usual_range,
    without_category,
    words_of,
)
from alloyloop.adapters.spec_template import Setting
from alloyloop.adapters.tables.cells import Table
from alloyloop.domain.record.conditions import Condition, condition_kind, setting_key
from alloyloop.domain.text import cell_text, fold

_MAKING = re.compile(
    r"\b(deformation|extruded|rolled|ecap|passes|laser power|scan\w* (speed|velocity)|hatch\w*"
    r"|layer thickness|deposition|substrate temp\w*|sputter\w*|synthesis|casting|fabrication"
    r"|manufactur\w+|coiling|reheat\w*|reflow|milling|t ?(sol|age|aging|ann|anneal))\b"
)
"""Steps that a draft takes for treatments, although replicates may differ in them."""
_ABBREVIATED = re.compile(r"(N|Q|T|S|A|C|D|TH|ST|HT)[Tt]\d?( ?[(\[].*)?")
"""Normalising, quenching, tempering, solution and ageing temperatures (T) and times (t)."""
_TIME = re.compile(r"\b(time|duration|h|hrs?|hours?|min|minutes?|s|sec|days?)\b")
_TEMPERATURE = re.compile(r"\b(temp|temperature|[ckf])\b")
_MEASURES = re.compile(rf"{_TIME.pattern}|{_TEMPERATURE.pattern}|\b(t|p|deg|circ|of)\b")
_VAGUE = {"other", "others", "unspecified", "notspecified", "misc", "various"}
_MAX_CHOICES, _MAX_LEVELS, _MAX_SPELT = 8, 1000, 100_000
_MIN_ROWS = 8
_FURNACE_STEP = 5
_CLOSE = 50
"""Temperatures whose ranges are further apart need no rule between them."""

Cells = Mapping[int, float | str]


@dataclass
class Process:
    name: str
    column: int
    cells: Cells
    """By row. Words are in the commonest of their spellings."""
    numeric: bool
    is_time: bool
    is_temperature: bool
    settings: list[Setting] = field(default_factory=list)
    span: tuple[float, float] | None = None
    """What may be proposed, if that is a choice of numbers."""


@dataclass
class Conditions:
    process: list[Process] = field(default_factory=list)
    where: dict[str, dict[str, float | str]] = field(default_factory=dict)
    """By objective."""
    constraints: list[str] = field(default_factory=list)
    ignored: dict[str, str] = field(default_factory=dict)
    """By header, why a column that is worded like a condition is not taken as one."""
    used: set[int] = field(default_factory=set)


def find_conditions(
    table: Table,
    free: Mapping[int, str],
    alloys: Mapping[int, Hashable],
    family: Collection[int],
    measured: Mapping[str, Collection[int]],
    name_for: Callable[[str], str | None],
) -> Conditions:
    """`measured` has the rows that give each objective. `name_for` gives a header its variable's
    name, or None if a spec cannot have it."""
    found, tests = Conditions(), []
    with_results = sorted({row for rows in measured.values() for row in rows})
    for column, kind in condition_columns(table, free).items():
        one = _process(table, column)
        if len({one.cells.get(row) for row in alloys}) < 2 and kind is Condition.TEST:
            continue
        if kind is Condition.TEST and _is_measured(one) and not _is_named_test(free[column]):
            found.ignored[free[column]] = "a result, not a condition"
            continue
        if table.header.count(free[column]) > 1:
            found.ignored[free[column]] = "it heads two columns; rename them to learn from them"
            continue
        spelt = {str(cell) for cell in one.cells.values()}
        listable = len(spelt) <= _MAX_LEVELS and len("".join(spelt)) <= _MAX_SPELT
        prose = not one.numeric and len(spelt) > max(_MAX_CHOICES, len(one.cells) // 2)
        if not one.cells or (prose and not _parts_replicates(one.cells, alloys)):
            continue
        variable = kind is Condition.TREATMENT or _leaves_too_few(one.cells, with_results)
        if variable and (one.numeric or listable) and (name := name_for(free[column])):
            one.name = name
            found.process.append(one)
            if kind is Condition.TEST:
                _fix_test(one, with_results)
        elif condition_kind(free[column]):
            tests.append(one)
    found.used = {one.column for one in (*found.process, *tests)}
    for name, rows in measured.items():
        found.where[name], left = {}, [row for row in rows if row in family] or list(rows)
        for one in tests if left else ():
            if any(row in one.cells for row in rows):
                usual = _commonest(one, left)
                found.where[name][free[one.column]] = _as_written(table, one, usual)
                left = [row for row in left if one.cells.get(row) == usual]
    usable = [row for row in with_results if row in family] or list(family)
    _choose_levels([one for one in found.process if not one.settings], usable)
    for one in found.process:
        unit = unit_in_cells(table, one.column) if one.numeric else ""
        named = [Setting("name", one.name), Setting("column", free[one.column])]
        one.settings = [*named, *[Setting("unit", unit)] * bool(unit), *one.settings]
    found.constraints = list(_orders(found.process, usable))
    return found


def condition_columns(table: Table, free: Mapping[int, str]) -> dict[int, Condition]:
    kinds: dict[int, Condition | None] = {}
    for column, title in free.items():
        kind, words = condition_kind(title), words_of(title)
        # With a word of treatment in it, only a result or bookkeeping has no kind.
        made = _MAKING.search(words) and condition_kind(f"route {title}")
        abbreviated = _ABBREVIATED.fullmatch(title) and _are_settings(numbers(table, column))
        # "Ageing temperature" is often followed by a bare "Time (h)".
        follows = kinds.get(column - 1) is Condition.TREATMENT and _TIME.search(words)
        if made or abbreviated or (follows and not _MEASURES.sub("", words).strip(" 0123456789")):
            kind = Condition.TREATMENT
        kinds[column] = kind
    return {column: kind for column, kind in kinds.items() if kind}


def _are_settings(cells: Mapping[int, float]) -> bool:
    """Furnaces are set to round numbers."""
    return bool(cells) and sum(value % 5 == 0 for value in cells.values()) >= 0.8 * len(cells)


def _process(table: Table, column: int) -> Process:
    title, values = table.header[column], numbers(table, column)
    words = words_of(f"{without_category(title)} {unit_in_cells(table, column)}")
    is_time = bool(_TIME.search(words) or re.match(r"t[_ (]|[A-Z]+t\b", title))
    is_temperature = not (is_time or re.search(r"\b(rate|speed)\b|/", f"{words} {title[-5:]}"))
    is_temperature &= bool(_TEMPERATURE.search(words) or re.match(r"T[_ (]|[A-Z]+T\b", title))
    if values and len(values) >= 0.95 * len(texts(table, column)):
        cells: Cells = {row: plain(value) for row, value in values.items()}
        return Process("", column, cells, True, is_time, is_temperature)
    written = {
        n: cell_text(row[column]) for n, row in table.rows if fold(cell_text(row[column])) == "none"
    }
    written = {
        row: " ".join(text.split()) for row, text in (written | texts(table, column)).items()
    }
    spellings = Counter(text for text in written.values() if fold(text) and len(text) <= 500)
    usual = {fold(text): text for text, _ in reversed(spellings.most_common())}
    cells = {row: usual[fold(text)] for row, text in written.items() if fold(text) in usual}
    return Process("", column, cells, False, False, is_temperature)


def _is_measured(one: Process) -> bool:
    """Whether its numbers scatter as results do, such as a transformation temperature's."""
    values = {float(value) for value in one.cells.values()} if one.numeric else set()
    rounded = [x for x in values if float(f"{x:.2g}") == x or x % 5 == 0 or x % 10 == 3]
    return len(values) > _MAX_CHOICES and len(rounded) < 0.6 * len(values)


def _is_named_test(title: str) -> bool:
    words = words_of(without_category(title))
    bare = not _MEASURES.sub("", words).strip() and not re.search(r"Δ|[Tt]_?\w", title[:2])
    return bare or bool(re.search(r"^temp|\b(test\w*|applied|creep|stress|load|rate)\b", words))


def _parts_replicates(cells: Cells, alloys: Mapping[int, Hashable]) -> bool:
    settings = {(alloy, cells.get(row)) for row, alloy in alloys.items()}
    return len(settings) > len({alloy for alloy, _ in settings})


def _leaves_too_few(cells: Cells, rows: Collection[int]) -> bool:
    most = max(Counter(cells.get(row) for row in rows).values(), default=0)
    return most < 0.05 * len(rows) or most < min(_MIN_ROWS, len(rows) / 4)


def _is_ambient(value: float | str | None) -> bool:
    key = setting_key(value or "")
    if isinstance(key, str):
        return key in ("rt", "room", "roomtemperature", "ambient")
    return 15 <= key <= 30 or 293 <= key <= 298.2


def _commonest(one: Process, rows: Collection[int]) -> float | str | None:
    """None is a blank. Where a series of temperatures nearly ties, room temperature wins."""
    counts = Counter(one.cells.get(row) for row in rows)
    usual, most = counts.most_common(1)[0]
    ambient = (x for x, n in counts.most_common() if _is_ambient(x) and n >= 0.8 * most)
    return next(ambient, usual) if one.is_temperature else usual


def _as_written(table: Table, one: Process, value: float | str | None) -> float | str:
    """In a form that `where` finds in the cells."""
    cell = next(cells[one.column] for n, cells in table.rows if one.cells.get(n) == value)
    return "-" if value is None else value if setting_key(cell) == setting_key(value) else cell


def _fix_test(one: Process, rows: Collection[int]) -> None:
    usual = _commonest(one, [row for row in rows if row in one.cells] or list(one.cells))
    remark = "GUESS: a test condition with too many values for where; new samples get the commonest"
    one.settings = [_every_level(one), Setting("fixed", usual, remark)]


def _every_level(one: Process, *more: float) -> Setting:
    if not one.numeric:
        return Setting("levels", [text for text, _ in Counter(one.cells.values()).most_common()])
    values = sorted({*map(float, one.cells.values()), *more})
    if len(values) > _MAX_CHOICES:
        return Setting("range", [plain(values[0]), plain(values[-1])])
    return Setting("levels", list(map(plain, values)))


def _choose_levels(variables: list[Process], rows: list[int]) -> None:
    """Routes are held at the commonest, unless there is nothing that could contradict them. The
    numbers then come from the rows of that route."""
    routes = [one for one in variables if not one.numeric or {*one.cells.values()} <= {0, 1}]
    for one in routes:
        one.settings = [_every_level(one)]
        counts = Counter(one.cells[row] for row in rows if row in one.cells)
        counts = counts or Counter(one.cells.values())
        levels = set(one.cells.values())
        known = all(20 * counts[x] >= counts.total() and fold(str(x)) not in _VAGUE for x in levels)
        if len(levels) > 1 and not (len(variables) == 1 and known and len(levels) <= _MAX_CHOICES):
            usual = max(counts, key=lambda level: (fold(str(level)) not in _VAGUE, counts[level]))
            remark = "GUESS: new samples take the commonest route; the others inform the models"
            one.settings.append(Setting("fixed", usual, remark))
            rows = [row for row in rows if one.cells.get(row) == usual] or rows
        else:
            one.settings = [Setting("levels", one.settings[0].value, "GUESS: a treatment")]
    steps: dict[str, list[Process]] = defaultdict(list)
    step = ""
    for one in (one for one in variables if one not in routes):
        stem = _MEASURES.sub("", words_of(one.name)).replace(" ", "")
        step = re.sub(r"(e?ing|ed|e)\b", "", stem) or step
        steps[step].append(one)
    leads = {step: max(same, key=lambda one: one.is_temperature) for step, same in steps.items()}
    for lead in (one for one in leads.values() if one.is_temperature or one.is_time):
        # A step that most rows skip belongs to another route, with other settings elsewhere too.
        if 2 * len(rare := {*_done(lead, rows)}) < len(rows):
            rows = [row for row in rows if row not in rare]
    for step, same in steps.items():
        done = _done(leads[step], rows)
        for one in same:
            values = [float(one.cells[row]) for row in rows if row in one.cells]
            if values and len(same) == 1 and not (one.is_temperature or one.is_time):
                # No rolling is as much a setting as 50% is.
                one.settings = _offered(one, values, "")
                continue
            one.settings = _numeric_levels(one, done if 2 * len(done) >= len(rows) else [], rows)


def _done(one: Process, rows: Collection[int]) -> list[int]:
    """The rows in which the step was taken: 0, a blank and room temperature say that it was not."""
    values = {row: float(one.cells.get(row, 0)) for row in rows}
    heats = one.is_temperature and max(values.values()) > 400
    idle = (row for row, x in values.items() if x == 0 or (heats and _is_ambient(x)))
    return sorted(values.keys() - {*idle})


def _numeric_levels(one: Process, done: list[int], rows: list[int]) -> list[Setting]:
    if not (values := [float(one.cells[row]) for row in _done(one, done or rows) if done]):
        idle = Counter(one.cells.get(row, 0) for row in {*rows} - {*_done(one, rows)})
        fixed = idle.most_common(1)[0][0] if idle else 0
        remark = f"GUESS: {fixed} means that the step is skipped, as it is in most rows"
        return [_every_level(one, float(fixed)), Setting("fixed", fixed, remark)]
    skipped = "; rows without it count, but new samples get it" * (len(values) < len(rows))
    return _offered(one, values, skipped)


def _offered(one: Process, values: list[float], more: str) -> list[Setting]:
    low, high = usual_range([*filter(None, values)] or [0], 3 if one.is_time else 0.25)
    levels = sorted({plain(value) for value in values if low <= value <= high or not value})
    one.span, remark = (low, high), f"GUESS: a treatment, as far as the table goes{more}"
    if len(levels) <= _MAX_CHOICES:
        return [Setting("levels", levels, remark)]
    if not (one.is_temperature and 50 <= high - low < 5000):
        return [Setting("range", [levels[0], levels[-1]], remark)]
    # Kelvins that were round in °C end in 3 or 8.
    offset = mode(round(level) % _FURNACE_STEP for level in levels)
    first = ceil((low - offset) / _FURNACE_STEP) * _FURNACE_STEP + offset
    return [Setting("range", [first, levels[-1]], remark), Setting("step", _FURNACE_STEP)]


def _orders(variables: list[Process], rows: list[int]) -> Iterator[str]:
    """Ageing below the solution temperature, where the table always has it so."""
    heats = [(one, one.span) for one in variables if one.is_temperature and one.span]
    for (cool, (_, highest)), (hot, (lowest, _)) in permutations(heats, 2):
        both = _done(hot, _done(cool, rows))
        gaps = sorted(float(hot.cells[row]) - float(cool.cells[row]) for row in both)
        if len(gaps) > 2 and (least := gaps[len(gaps) // 50]) > 0:
            gap = plain(least // _FURNACE_STEP * _FURNACE_STEP)
            if highest > lowest - min(gap, _CLOSE):
                yield f"{cool.name} <= {hot.name} - {gap}"
