"""Which columns give the properties and process variables that a caller asks for."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.run_outs import with_bound_columns
from alloyloop.adapters.tables.schema import Column, ColumnReading, Condition, Role, Schema
from alloyloop.adapters.tables.unit_columns import distant_unit_column, unit_column
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.quantities import vocabulary
from alloyloop.domain.quantities.headers import before_bracket, parse_header
from alloyloop.domain.quantities.numbers import MISSING_VALUE_CODES, split_bound
from alloyloop.domain.quantities.units import are_different_hardness_scales, conversion, same_unit
from alloyloop.domain.quantities.vocabulary import QuantityKind, is_test_temperature, quantity_of
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import cell_text, fold

Headers = Mapping[int, str]
"""Headers by the position of their column."""
_DEVIATIONS = ("{}_sd", "{}_std", "{}_stdev", "{} (sd)", "sd {}", "sd, {}", "{}, sd")
_FILLER_WORDS = ("exp", "experimental", "measured", "mean", "avg", "average", "value")


class TwoColumns(Refusal):
    """The refusal of a table in which two columns could give one property or variable."""

    def __init__(self, name: str, first: str, second: str) -> None:
        super().__init__(
            f'two columns, "{first}" and "{second}", could be {name}. Rename one, or name the '
            "right one in campaign.toml."
        )
        self.name, self.headers = name, (first, second)


def infer_readings(table: Table, hints: Hints, claimed: dict[int, Column]) -> Schema:
    """A schema with only the columns of the properties and process variables that `hints` lists.

    It includes the properties' standard deviations. All these columns are added to `claimed`.
    """
    return _ReadingSearch(table, hints, claimed).schema()


def condition_columns(wanted: str, headers: Headers) -> list[int]:
    """The positions of the columns that best match `wanted`, a header in a property's `where`.

    An equal header is best. Failing that, it may differ in case and spacing, or have another unit.
    Last, any two headers of a test temperature match.
    """
    key, unit = parse_header(wanted).key, parse_header(wanted).unit
    return _first_matches(
        headers,
        lambda title: title == wanted,
        lambda title: fold(title) == fold(wanted),
        lambda title: parse_header(title).key == key and bool(conversion(_unit(title), unit)),
        lambda title: fold(before_bracket(title)) == fold(wanted),
        lambda title: is_test_temperature(wanted) and is_test_temperature(title),
    )


class _ReadingSearch:
    """The search for the columns of the properties and process variables that hints ask for."""

    def __init__(self, table: Table, hints: Hints, claimed: dict[int, Column]) -> None:
        self._table, self._hints, self._claimed = table, hints, claimed
        self._named = {fold(name): header for name, header in hints.headers.items()}
        self._shared: set[int] = set()
        """The claimed columns that another property may use too, if it takes other rows."""
        self._unconditional: set[int] = set()
        """The columns that are claimed by a property without `where`."""

    def schema(self) -> Schema:
        """A schema with only the columns of properties, standard deviations and variables set."""
        variables, categories, properties, deviations = [], dict[str, int](), [], []
        for variable in self._hints.variables:
            if reading := self._variable(variable):
                if variable.numeric:
                    variables.append(reading)
                else:
                    categories[variable.name] = reading.column
        wanted = self._hints.properties
        deviation_columns = {measured.name: self._deviation_column(measured) for measured in wanted}
        # Exact headers first, so that "Hardness (HV)" is not taken for an objective "hardness"
        # while it is another objective's column.
        for measured in sorted(wanted, key=lambda measured: not self._exact_columns(measured)):
            if reading := self._property(measured):
                properties.append(reading)
            if (column := deviation_columns[measured.name]) is not None:
                deviations.append(self._deviation(measured, column, reading))
        properties = [self._with_unit_column(reading, len(properties)) for reading in properties]
        properties = with_bound_columns(self._table, self._hints, properties, self._claimed)
        unit_columns = {f"{reading.name}_sd": reading.unit_column for reading in properties}
        return Schema(
            columns=(),
            properties=tuple(properties),
            deviations=tuple(
                replace(reading, unit_column=unit_columns.get(reading.name))
                for reading in deviations
            ),
            variables=tuple(self._with_unit_column(reading, 0) for reading in variables),
            categories=categories,
        )

    def _free(self, shared: bool = False) -> dict[int, str]:
        """The headers of the columns that are not yet in `claimed`, by position.

        With `shared`, it includes the claimed columns whose other rows a second property may use.
        """
        ignored = self._hints.columns.ignore if self._hints.by_meaning else ()
        return {
            position: title
            for position, title in enumerate(self._table.header)
            if title and title not in ignored
            if position not in self._claimed or (shared and position in self._shared)
        }

    def _claim(self, position: int, role: Role, name: str, unit: str, is_read: bool = True) -> None:
        """Records in `claimed` that the column at this position holds the quantity `name`."""
        title = self._table.header[position]
        if earlier := self._claimed.get(position):
            name = f"{earlier.quantity} or {name}"
        self._claimed[position] = Column(title, role, f"it gives {name}", name, unit, is_read)

    def _open_to(self, sought: Property | Variable) -> dict[int, str]:
        """The headers, by position, of the columns that this property or variable may use.

        Those are the unclaimed columns. A property may also use another property's column, if
        `where` makes the two take different rows.
        """
        if isinstance(sought, Variable) or not (sought.where or self._hints.by_meaning):
            return self._free()
        free = self._free(shared=True)
        return {
            position: title
            for position, title in free.items()
            if sought.where or position not in self._unconditional
        }

    def _exact_columns(self, sought: Property | Variable) -> list[int]:
        """The positions of the columns with the spec's header for `sought`, in any letter case."""
        free, names = self._open_to(sought), set(map(fold, sought.titles))
        if (header := self._named.get(fold(sought.name))) is not None:
            return [] if fold(header) == "none" else [named_column(header, free)]
        matching = {position: title for position, title in free.items() if fold(title) in names}
        # T_age and t_age are a temperature and a time.
        if (
            sought.column in matching.values()
            and len({title.lower() for title in matching.values()}) == 1
        ):
            return [position for position, title in matching.items() if title == sought.column]
        return list(matching)

    def _column_of(self, sought: Property | Variable) -> int | None:
        """The position of the column that gives a property or variable, or None if none does.

        It is found by its header, by that header with another unit, or, if the hints allow it, by
        its meaning. Several such columns are refused, and so is a doubtful one like `Hardness
        (calc)`.
        """
        free, exact = self._open_to(sought), self._exact_columns(sought)
        stems = {_stem(title) for title in sought.titles} | {fold(title) for title in sought.titles}
        named: list[Property | Variable] = [*self._hints.variables, *self._hints.properties]
        # A column that the spec names for something else is no variant of this one.
        others = {fold(title) for other in named for title in other.titles} - {
            *map(fold, sought.titles)
        }
        free = {
            position: title
            for position, title in free.items()
            if fold(title) not in others or position in exact or self._hints.by_meaning
        }
        alike = [
            position
            for position, title in free.items()
            if _stem(title, sought) in stems and position not in exact
        ]
        if fold(sought.name) in self._named or (
            exact and (sought.column or self._hints.by_meaning)
        ):
            alike = []
        positions = exact + alike
        if self._hints.by_meaning and fold(sought.name) not in self._named:
            positions = positions or [
                position for position, title in free.items() if _means(title, sought)
            ]
            in_our_unit = [
                position
                for position in positions
                if sought.stated_unit and same_unit(_unit(free[position]), sought.stated_unit)
            ]
            positions = in_our_unit or positions
        if len(positions) > 1:
            raise TwoColumns(sought.name, free[positions[0]], free[positions[1]])
        unit = sought.stated_unit
        doubtful = (title for title in free.values() if fold(before_bracket(title)) in stems)
        if not (positions or self._hints.by_meaning) and (title := next(doubtful, "")):
            raise Refusal(
                f'"{title}" may or may not be {sought.name}. If it is, set column = "{title}".'
                + (f" Its values are then taken to be in {unit}." if unit else ""),
                place=self._table.header_place(title),
            )
        return positions[0] if positions else None

    def _reading(self, sought: Property | Variable, position: int) -> ColumnReading:
        """How to read `sought` from this column: its position, its unit and the spec's unit."""
        title, wanted = self._table.header[position], sought.stated_unit
        unit = _unit(title) or (
            parse_header(title).possible_unit if not self._is_named_in_spec(sought, title) else ""
        )
        if self._is_named_in_spec(sought, title) and not (
            conversion(unit, wanted) or are_different_hardness_scales(unit, wanted)
        ):
            unit = wanted  # The spec names this column, so its unit prevails over the header's.
        return ColumnReading(
            sought.name,
            position,
            unit,
            wanted,
            is_logarithm=vocabulary.is_logarithm(*sought.titles),
        )

    @staticmethod
    def _is_named_in_spec(sought: Property | Variable, title: str) -> bool:
        return fold(title) in map(fold, sought.titles)

    def _variable(self, variable: Variable) -> ColumnReading | None:
        """Adds a variable's column to `claimed` and returns how to read it; None if it has none."""
        try:
            position = self._column_of(variable)
        except TwoColumns:
            if self._hints.by_meaning:  # It stays one of the table's own treatments.
                return None
            raise
        if position is None:
            return None
        reading = self._reading(variable, position)
        self._claim(position, Role.TREATMENT, variable.name, reading.unit)
        return reading

    def _property(self, measured: Property) -> ColumnReading | None:
        """Adds a property's column to `claimed` and returns how to read it; None if it has none."""
        if (position := self._column_of(measured)) is None:
            return None
        reading, cells = self._reading(measured, position), set(self._table.column(position))
        self._claim(position, Role.PROPERTY, measured.name, reading.unit)
        self._shared.add(position)
        if not measured.where:
            self._unconditional.add(position)
        return replace(
            reading,
            is_difference=vocabulary.is_difference(*measured.titles),
            is_signed=measured.signed or any(map(_is_negative, cells)),
            replicates=self._replicates(measured.name),
            where=self._where(measured, self._table.header[position]),
            levels=measured.levels,
        )

    def _deviation_column(self, measured: Property) -> int | None:
        """The position of the column of a property's standard deviation, or None.

        The column is added to `claimed`.
        """
        names = {measured.name, parse_header(measured.column or measured.name).stem}
        usual = {fold(form.format(name)) for name in names for form in _DEVIATIONS}
        free = self._free(bool(measured.where))
        positions = _first_matches(
            free,
            lambda title: fold(title) == fold(measured.sd_column or ""),
            lambda title: bool(usual & {fold(title), fold(parse_header(title).stem)}),
        )
        if len(positions) > 1:
            raise TwoColumns(
                f"the deviation of {measured.name}", free[positions[0]], free[positions[1]]
            )
        if positions:
            self._claim(
                positions[0], Role.DEVIATION, f"{measured.name}_sd", _unit(free[positions[0]])
            )
            if measured.where:
                self._shared.add(positions[0])
        return positions[0] if positions else None

    def _deviation(
        self, measured: Property, position: int, value: ColumnReading | None
    ) -> ColumnReading:
        """How to read the standard deviations of `measured` from the column at this position.

        `value` says how the property's own column is read, or is None if it has no column.
        """
        title, value = (
            self._table.header[position],
            value or ColumnReading("", 0, "", measured.stated_unit),
        )
        unit = _unit(title) or value.unit
        if fold(title) == fold(measured.sd_column or "") and not conversion(
            unit, value.unit or value.wanted_unit
        ):
            unit = value.unit
        name, wanted = f"{measured.name}_sd", value.wanted_unit or value.unit
        return ColumnReading(
            name,
            position,
            unit,
            wanted,
            is_difference=True,
            is_logarithm=value.is_logarithm,
            is_signed=True,
            replicates=self._replicates(name),
            where=value.where,
        )

    def _replicates(self, name: str) -> int | None:
        """The position of the column `NAME_replicates`; None if no cell lists several values.

        `alloyloop export` writes such columns. The column is added to `claimed`.
        """
        for position in _first_matches(
            self._free(), lambda title: fold(title) == fold(f"{name}_replicates")
        ):
            if any("|" in cell_text(cell) for cell in self._table.column(position)):
                self._claim(position, Role.PROPERTY, f"the replicates of {name}", "")
                return position
        return None

    def _where(self, measured: Property, title: str) -> tuple[Condition, ...]:
        """The conditions that a row must meet for its value in the column `title` to be `measured`.

        A value under the property's own name, as in alloyloop's batch sheets, needs no conditions.
        """
        named = _stem(title) == _stem(measured.name)
        is_renamed = named and _stem(measured.column or title) != _stem(measured.name)
        if is_renamed and not (self._hints.by_meaning or self._table.is_export):
            return ()
        headers, conditions = dict(enumerate(self._table.header)), []
        for wanted, setting in measured.where.items():
            header = self._named.get(fold(wanted), "")
            if fold(header) == "none":
                continue
            columns = (
                [named_column(header, headers)] if header else condition_columns(wanted, headers)
            )
            if len(columns) == 1:
                conditions.append(self._condition(columns[0], wanted, setting))
                if columns[0] not in self._claimed:
                    self._claim_condition(columns[0], measured.name)
            elif self._table.is_export:
                continue
            elif self._hints.by_meaning:
                conditions.append(Condition(-1, wanted, setting))
            elif columns or not named or self._has_other_condition(measured):
                raise Refusal(
                    f'only some rows of "{title}" are {measured.name}, so exactly one column must '
                    f'be headed "{wanted}". Add it, and say in each row how that sample was '
                    "tested.",
                    place=self._table.header_place(title),
                )
        return tuple(conditions)

    def _claim_condition(self, position: int, name: str) -> None:
        """Records in `claimed` that this column says which rows give the property `name`."""
        title = self._table.header[position]
        role = (
            Role.TREATMENT
            if quantity_of(title).kind == QuantityKind.TREATMENT
            else Role.TEST_CONDITION
        )
        self._claimed[position] = Column(
            title, role, f"it says which rows give {name}", "", _unit(title)
        )

    def _has_other_condition(self, measured: Property) -> bool:
        """Whether an unclaimed column is of the kind or quantity of a key of `measured.where`."""
        wanted = [quantity_of(header) for header in measured.where]
        kinds = {quantity.kind for quantity in wanted} - {QuantityKind.UNKNOWN}
        names = {quantity.name for quantity in wanted} - {""}
        others = map(quantity_of, self._free().values())
        return any(other.kind in kinds or other.name in names for other in others)

    def _with_unit_column(self, reading: ColumnReading, property_count: int) -> ColumnReading:
        """`reading` with `unit_column` set to the column of each row's unit, if there is one.

        `property_count` is how many properties the table has, or 0 for a process variable.
        """
        names, wanted = (self._table.header[reading.column], reading.name), reading.wanted_unit
        position = self._unit_column(reading.column, names, wanted, f"the unit of {reading.name}")
        if position is None and property_count and not reading.unit:
            free = self._free(shared=True)
            position = distant_unit_column(
                self._table, reading.column, wanted, free, property_count == 1
            )
            if position is not None:
                self._claim(position, Role.UNIT, f"the unit of {reading.name}", "")
        return replace(reading, unit_column=position)

    def _unit_column(
        self, column: int, names: Collection[str], wanted: str, meaning: str
    ) -> int | None:
        """The position of the column that holds the units of `column`, or None.

        The column is added to `claimed`, described as `meaning`.
        """
        untitled = {index: "" for index, title in enumerate(self._table.header) if not title}
        position = unit_column(self._table, column, names, wanted, self._free(True) | untitled)
        if position is not None:
            # HV0.1 and HV30 are one unit, but two loads.
            has_loads = any(
                re.match(r"H[VKB]W? ?\d", str(cell)) for cell in {*self._table.column(position)}
            )
            role = Role.TEST_CONDITION if has_loads else Role.UNIT
            self._claim(position, role, meaning, "", is_read=not has_loads)
            self._shared.add(position)
        return position

    def _condition(self, column: int, wanted: str, setting: float | str) -> Condition:
        """The condition that this column has `setting`. `wanted` is its header in the spec."""
        title, asked = self._table.header[column], _unit(wanted)
        possible = parse_header(title).possible_unit
        unit = _unit(title) or (possible if asked and conversion(possible, asked) else "")
        units = self._unit_column(column, [title], asked, f"the unit of {title}")
        return Condition(column, wanted, setting, unit, units)


def _first_matches(headers: Headers, *tests: Callable[[str], bool]) -> list[int]:
    """The positions of the headers that pass a test, for the first test that any header passes."""
    passing = (
        [position for position, title in headers.items() if title and test(title)] for test in tests
    )
    return next(filter(None, passing), [])


def named_column(wanted: str, headers: Headers) -> int:
    """The position of the column with this header. Refuses unless there is exactly one."""
    positions = _first_matches(
        headers, lambda title: title == wanted, lambda title: fold(title) == fold(wanted)
    )
    if len(positions) != 1:
        hint = "" if positions else nearest(wanted, filter(None, headers.values()))
        raise Refusal(f'exactly one column must be headed "{wanted}".{hint}')
    return positions[0]


def _unit(title: str) -> str:
    return parse_header(title).unit


def _stem(title: str, of: Property | Variable | None = None) -> str:
    """The header without its unit, letter case or spaces.

    An ending like `_K` counts as a unit only if it converts to the unit of `of`.
    """
    header = parse_header(title)
    if (
        of
        and header.possible_unit
        and of.stated_unit
        and conversion(header.possible_unit, of.stated_unit)
    ):
        return fold(header.stem[: -len(header.possible_unit)])
    return fold(header.stem)


def _means(title: str, sought: Property | Variable) -> bool:
    """Whether `title` is another lab's header for `sought`, as `HV` is for hardness."""
    theirs = quantity_of(title)
    for ours in sought.titles:
        quantity = quantity_of(ours, sought.unit or "")
        if quantity.name in vocabulary.NAMED and theirs == quantity:
            return bool(getattr(sought, "where", None)) or not any(
                map(vocabulary.is_qualified, sought.titles)
            )
        dimension = sought.dimension if isinstance(sought, Variable) else ""
        if _subject(title, dimension) == _subject(ours, dimension) and dimension in (
            "",
            theirs.name,
        ):
            return isinstance(sought, Property) or bool(
                conversion(_unit(title), sought.stated_unit)
            )
    return False


def _subject(title: str, dimension: str) -> str:
    """A header's words joined, without its unit, filler words like `mean`, and `dimension`.

    With the dimension "temperature", both `Aging temperature (K)` and `p_ageing_C` give `ageing`.
    """
    header = parse_header(re.sub(r"^[py]_(?=...)", "", title))
    words = (
        header.words[:-1]
        if header.possible_unit not in ("", "min") or (dimension and header.possible_unit)
        else header.words
    )
    return "".join(word for word in words if word not in (*_FILLER_WORDS, dimension))


def _is_negative(cell: str | float) -> bool:
    """Whether the cell is a negative number other than a missing-value code such as -999."""
    match = re.match(r"[-−](\d+(?:[.,]\d+)?)", split_bound(cell_text(cell))[1])
    return match is not None and -float(match[1].replace(",", ".")) not in MISSING_VALUE_CODES
