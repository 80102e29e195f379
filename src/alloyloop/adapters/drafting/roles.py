"""What a draft does with each column that is neither an amount nor an objective.

No row is lost. A column either is an input of the models, names the condition of a goal, tells
samples apart, or is only kept.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import auto
from statistics import fmean

from alloyloop.adapters.drafting.columns import ColumnContents
from alloyloop.adapters.tables.schema import Role
from alloyloop.domain.quantities.settings import setting_of
from alloyloop.domain.quantities.vocabulary import is_test_temperature
from alloyloop.domain.text import Term

MAX_CHOICES = 8
"""The most levels that a column can have and still be a choice that a lab makes."""
_MAX_LEVELS, _MAX_SPELT = 1000, 100_000
_MAX_UNKNOWN_INPUTS = 6
_EXPLAINED = 0.8
"""The share of the scatter among replicates that a label must explain to be a setting."""
_BOOKKEEPING = re.compile(
    r"\b(year|iteration|batch|id|no|number|index|code\w*|class|group|actions|pareto|ref|name)\b"
)


class ColumnUse(Term):
    """What a draft does with a column."""

    VARIED = auto()
    """A process variable that the search chooses."""
    HELD = auto()
    """A process variable that the models learn from, and that new samples all share."""
    CONDITION = auto()
    """A test condition, in `where`."""
    SEPARATE = auto()
    """A column that tells samples apart, and that the models do not use."""
    IGNORE = auto()
    """A column that is only kept."""


@dataclass(frozen=True)
class ColumnDecision:
    """The use of one column, with the reason and whether a person should check it."""

    use: ColumnUse
    why: str
    is_doubtful: bool = False


@dataclass
class RowFacts:
    """The alloys and the results of a table's rows, by row number."""

    alloys: Mapping[int, Hashable]
    measured: Mapping[str, Mapping[int, float]]
    """By objective, the rows that give it, with their values."""
    family: Collection[int]
    """The rows of the main family."""
    is_mechanical: bool
    """Whether every objective is a hardness, a strength or a ductility, whose tests are quick."""


@dataclass
class ColumnRoles:
    """The decisions on a table's columns, and the samples and tests that follow from them."""

    decisions: dict[int, ColumnDecision] = field(default_factory=dict)
    """The decision on each column that has one, by position."""
    where: dict[str, dict[str, float | str]] = field(default_factory=dict)
    """The test conditions of each objective's goal, by objective and then by header."""
    held: dict[int, float | str | None] = field(default_factory=dict)
    """The value that new samples get for each held column. Some row of the table has them all."""
    samples: dict[int, Hashable] = field(default_factory=dict)
    """A key for each row, which is equal for rows with the same alloy and process variables."""
    tests: dict[int, Hashable] = field(default_factory=dict)
    """A key for each row with a result, equal for rows of one sample and one test condition."""


def decide_roles(
    free: Sequence[ColumnContents],
    rows: RowFacts,
    chosen: Mapping[int, ColumnUse],
    first_result: int,
) -> ColumnRoles:
    """Decides the use of the `free` columns, which hold neither amounts nor objectives.

    `chosen` has the user's own choices by position. Columns from `first_result` on are more likely
    to be results than settings.
    """
    return _Decider(free, rows, chosen, first_result).roles


def is_bookkeeping(contents: ColumnContents) -> bool:
    """Whether a column is a label, a serial number, a year or the like, and not a quantity."""
    return contents.column.role == Role.LABEL or bool(_BOOKKEEPING.search(contents.words))


def is_listable(contents: ColumnContents) -> bool:
    """Whether a column can be a process variable: it has values, and a header of its own.

    A column of words must also have at most `_MAX_LEVELS` levels, short enough to list in a spec.
    """
    spelt = {str(cell) for cell in contents.cells.values()}
    fits = len(spelt) <= _MAX_LEVELS and len("".join(spelt)) <= _MAX_SPELT
    return (
        bool(spelt)
        and (contents.is_numeric or fits)
        and contents.table.header.count(contents.title) == 1
    )


def extra_samples(contents: ColumnContents, samples: Mapping[int, Hashable]) -> int:
    """How many more distinct samples there would be if rows that differ in this column were split.

    `samples` has a key for each row number, which is equal for the rows of one sample.
    """
    finer = {(sample, contents.cells.get(row)) for row, sample in samples.items()}
    return len(finer) - len({*samples.values()})


def commonest(contents: ColumnContents, rows: Collection[int]) -> float | str | None:
    """A column's commonest value in the rows with these numbers, or None if that is a blank.

    Room temperature wins if it is at least 80% as common as the commonest.
    """
    counts = Counter(contents.cells.get(row) for row in rows)
    most = max(counts.values())
    tied = [x for x, count in counts.items() if count == most]
    numbers = sorted(x for x in tied if isinstance(x, int | float))
    usual = numbers[len(numbers) // 2] if numbers else tied[0]
    ambient = Counter({x: n for x, n in counts.items() if _is_at_room_temperature(contents, x)})
    return ambient.most_common(1)[0][0] if ambient.total() >= 0.8 * most else usual


class _Decider:
    """Decides the use of each column, from the clearest kinds of column to the least clear."""

    def __init__(
        self,
        free: Sequence[ColumnContents],
        rows: RowFacts,
        chosen: Mapping[int, ColumnUse],
        first_result: int,
    ) -> None:
        self._free, self._rows, self._first_result = free, rows, first_result
        measured = {row for values in rows.measured.values() for row in values}
        self.roles = ColumnRoles(
            where={name: {} for name in rows.measured}, samples=dict(rows.alloys)
        )
        self._left = {name: list(values) for name, values in rows.measured.items()}
        self.roles.tests = {row: rows.alloys[row] for row in measured}
        self._usual = [row for row in sorted(measured) if row in rows.family] or sorted(measured)
        """The rows that have every value that is held, or is a goal's condition."""
        for contents in free:
            if use := chosen.get(contents.position):
                self._take(contents, ColumnDecision(use, "you said so"))
        for role, decide in (
            (Role.TREATMENT, self._treatment),
            (Role.TEST_CONDITION, self._test_condition),
            (Role.UNKNOWN, self._named_setting),
        ):
            for contents in self._undecided(role):
                self._take(contents, decide(contents))
        self._take_unknown_settings()
        for contents in filter(self._explains_an_objective, self._undecided(Role.LABEL)):
            self._take(
                contents,
                ColumnDecision(ColumnUse.HELD, "an objective follows it within each alloy", True),
            )

    def _explains_an_objective(self, contents: ColumnContents) -> bool:
        """Whether a column of labels explains over 80% of an objective's variance among replicates.

        An example is the position on a bar.
        """
        levels = len({*contents.numbers.values()})
        if not 1 < levels <= 2 * MAX_CHOICES:
            return False
        for values in self._rows.measured.values():
            by_test, by_level = defaultdict(list), defaultdict(list)
            for row in values.keys() & contents.numbers.keys():
                by_test[self.roles.tests[row]].append(row)
            groups = [rows for rows in by_test.values() if len(rows) > 1]
            for rows in groups:
                mean = fmean(values[row] for row in rows)
                for row in rows:
                    by_level[contents.numbers[row]].append(values[row] - mean)
            total = sum(x * x for same in by_level.values() for x in same)
            explained = sum(len(same) * fmean(same) ** 2 for same in by_level.values())
            is_crossed = min(map(len, by_level.values()), default=0) > 2
            if len(groups) > 3 and is_crossed and explained > _EXPLAINED * total:
                return True
        return False

    def _undecided(self, role: Role) -> list[ColumnContents]:
        """The columns of this role that have no decision yet and could be settings."""
        return [
            contents
            for contents in self._free
            if contents.column.role == role and contents.position not in self.roles.decisions
            if is_listable(contents) and not self._is_a_result(contents)
        ]

    def _take(self, contents: ColumnContents, decision: ColumnDecision | None) -> None:
        """Stores the decision on a column, if any, and updates the rest of `roles` to match.

        Rows that differ in the column may then count as different samples or tests.
        """
        if not decision:
            return
        self.roles.decisions[contents.position] = decision
        if decision.use == ColumnUse.CONDITION:
            for name, (setting, left) in self._goal_conditions(contents).items():
                self.roles.where[name][contents.title], self._left[name] = setting, left
                self._usual = sorted({*self._usual} & {*left}) or self._usual
        if decision.use == ColumnUse.HELD:
            stated = [row for row in self._usual if row in contents.cells] or list(contents.cells)
            self.roles.held[contents.position] = usual = commonest(contents, stated)
            self._usual = [
                row for row in self._usual if contents.cells.get(row) == usual
            ] or self._usual
        if decision.use in (ColumnUse.VARIED, ColumnUse.HELD):
            self.roles.samples = _refined(self.roles.samples, contents)
        if decision.use != ColumnUse.IGNORE:
            self.roles.tests = _refined(self.roles.tests, contents)

    def _is_a_result(self, contents: ColumnContents) -> bool:
        """Whether a column scatters like a result, even if it is headed like a setting.

        A transformation temperature is an example.
        """
        return _scatters(contents) and (
            contents.position > self._first_result
            or (contents.column.role == Role.UNKNOWN and len(contents.words.split()) != 1)
            or (contents.column.role == Role.UNKNOWN and not contents.column.quantity)
        )

    def _varies(self, contents: ColumnContents) -> bool:
        """Whether a column has more than one value among the rows with a result."""
        return len({contents.cells.get(row) for row in self.roles.tests}) > 1

    def _treatment(self, contents: ColumnContents) -> ColumnDecision | None:
        """The decision on a column that is headed as a treatment, or None if it is free text."""
        levels = len({*contents.cells.values()})
        is_prose = not contents.is_numeric and levels > max(MAX_CHOICES, len(contents.cells) // 2)
        if is_prose and not extra_samples(contents, self._rows.alloys):
            return None
        return ColumnDecision(ColumnUse.VARIED, "its header names a treatment")

    def _test_condition(self, contents: ColumnContents) -> ColumnDecision | None:
        """The decision on a column headed as a test condition, or None if it is constant."""
        if not self._varies(contents):
            return None
        return ColumnDecision(ColumnUse.CONDITION, "its header names a test condition")

    def _named_setting(self, contents: ColumnContents) -> ColumnDecision | None:
        """The decision on a column headed like a bare `Time` or `Temperature`, or None.

        Such a header names a setting, but does not say whether it is of a treatment or of a test.
        """
        if not (contents.dimension or contents.column.quantity) or not self._varies(contents):
            return None
        if self._is_a_step(contents):
            return ColumnDecision(
                ColumnUse.VARIED, "a temperature beside a time is likely a treatment", True
            )
        if is_test_temperature(contents.title) and any(self.roles.where.values()):
            return ColumnDecision(
                ColumnUse.CONDITION, "a temperature beside a test condition is likely one", True
            )
        if contents.dimension == "time" and contents.is_numeric and self._rows.is_mechanical:
            return ColumnDecision(
                ColumnUse.VARIED, "a time is likely a treatment's, for this objective", True
            )
        is_stated = 2 * len(contents.cells.keys() & self.roles.tests.keys()) > len(self.roles.tests)
        if (
            is_stated
            and (contents.column.quantity or _is_round(contents))
            and not self._repeats_an_input(contents)
        ):
            return ColumnDecision(
                ColumnUse.HELD, "a setting that may be a treatment or a test's", True
            )
        return None

    def _is_a_step(self, contents: ColumnContents) -> bool:
        """Whether a column is half of a heat treatment: a temperature column with a time after it.

        An example is `Tag (K)` and `tag (h)`.
        """
        by_position = {other.position: other for other in self._free}
        start = contents.position - 1 if contents.dimension == "time" else contents.position
        temperature, time = by_position.get(start), by_position.get(start + 1)
        if not (
            temperature
            and time
            and (temperature.dimension, time.dimension) == ("temperature", "time")
        ):
            return False
        is_tested = Role.TEST_CONDITION in (temperature.column.role, time.column.role)
        may_be_tested = is_test_temperature(temperature.title) and not self._rows.is_mechanical
        return contents.is_numeric and not (is_tested or may_be_tested)

    def _repeats_an_input(self, contents: ColumnContents) -> bool:
        """Whether a column has the same cells as one that is already decided."""
        inputs = (other for other in self._free if other.position in self.roles.decisions)
        return any(contents.cells == other.cells for other in inputs)

    def _take_unknown_settings(self) -> None:
        """Gives the use `HELD` to up to six columns with unknown headers that vary like settings.

        The column that tells most rows apart is taken first.
        """
        candidates = [
            contents
            for contents in self._undecided(Role.UNKNOWN)
            if self._is_like_a_setting(contents)
        ]
        for _ in range(min(len(candidates), _MAX_UNKNOWN_INPUTS)):
            contents = max(
                candidates, key=lambda contents: extra_samples(contents, self.roles.tests)
            )
            candidates.remove(contents)
            repeats = len(self._rows.alloys) - len({*self._rows.alloys.values()})
            is_telling = extra_samples(contents, self.roles.tests) > len(self.roles.tests) // 50
            if is_telling or (contents.is_numeric and repeats <= 4):
                self._take(
                    contents, ColumnDecision(ColumnUse.HELD, "it varies like a setting", True)
                )

    def _is_like_a_setting(self, contents: ColumnContents) -> bool:
        """Whether a column has few, round values, is mostly filled, and precedes the results."""
        cells = [contents.cells[row] for row in self.roles.tests if row in contents.cells]
        most = max(MAX_CHOICES, len(cells) // 5) if contents.is_numeric else MAX_CHOICES
        return (
            contents.position < self._first_result
            and not is_bookkeeping(contents)
            and 2 * len(cells) > len(self.roles.tests)
            and 1 < len({*cells}) <= min(most, len(cells) // 2)
            and (_is_round(contents) or not contents.is_numeric)
        )

    def _goal_conditions(
        self, contents: ColumnContents
    ) -> dict[str, tuple[float | str, list[int]]]:
        """By objective: (the column's commonest value, the numbers of the rows that have it).

        The column is a test condition, and that value becomes the objective's `where`.
        """
        conditions = {}
        for name, rows in self._left.items():
            if any(row in contents.cells for row in rows):
                usual = commonest(contents, sorted({*rows} & {*self._usual}) or rows)
                alike = {usual}
                if _is_at_room_temperature(contents, usual):
                    alike = {
                        x
                        for x in {*contents.cells.values()}
                        if _is_at_room_temperature(contents, x)
                    }
                left = [row for row in rows if contents.cells.get(row) in alike]
                written = (
                    usual
                    if contents.column.unit or not contents.unit
                    else f"{usual} {contents.unit}"
                )
                conditions[name] = "-" if usual is None or written is None else written, left
        return conditions


def _refined(samples: Mapping[int, Hashable], contents: ColumnContents) -> dict[int, Hashable]:
    """A group number for each row, equal where both its key in `samples` and its cell are equal."""
    numbers: dict[Hashable, int] = {}
    pairs = {row: (sample, contents.cells.get(row)) for row, sample in samples.items()}
    return {row: numbers.setdefault(pair, len(numbers)) for row, pair in pairs.items()}


def _is_at_room_temperature(contents: ColumnContents, value: float | str | None) -> bool:
    is_temperature = value is not None and contents.dimension == "temperature"
    return (
        is_temperature
        and setting_of(value, "test temperature", contents.unit, ".").at_room_temperature
    )


def _is_round(contents: ColumnContents) -> bool:
    """Whether at least 60% of a column's distinct numbers are round, as settings are.

    A round number has at most two significant digits, is a multiple of 5, or ends in 3: 1273 K is
    1000 °C.
    """
    values = {*contents.numbers.values()}
    rounded = [x for x in values if float(f"{x:.2g}") == x or x % 5 == 0 or round(x % 10) == 3]
    return len(rounded) >= 0.6 * len(values)


def _scatters(contents: ColumnContents) -> bool:
    """Whether a column has many different values that are not round, as measurements do."""
    distinct = len({*contents.numbers.values()})
    return distinct > max(MAX_CHOICES, len(contents.numbers) // 10) and not _is_round(contents)
