"""What each column of a result file means."""

import hashlib
import re
from collections.abc import Sequence
from functools import cached_property

from alloyloop.adapters.tables.alloy_columns import FORMULA_HEADERS, AlloyReader
from alloyloop.adapters.tables.cells import GAP_CODES, Table
from alloyloop.adapters.tables.element_columns import element_in
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.record.conditions import condition_kind, is_watched, same_header
from alloyloop.domain.record.ids import id_key, id_parts
from alloyloop.domain.spec.campaign import RESERVED, Spec
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import Cell, cell_text, fold, is_unit, same_unit, split_unit

USUAL_HEADERS = {
    "id": ("sample_id", "sample-id", "id", "sample", "sample name", "sample no", "sample no."),
    "phase": ("phase", "phases", "xrd phase"),
    "status": ("status",),
    "notes": ("notes", "note", "comments", "comment", "remarks"),
    "specimen": ("specimen", "specimen id", "replicate"),
}
_DEVIATION = ("{}_sd", "{}_std", "{}_stdev", "{} (sd)", "sd {}", "sd, {}", "{}, sd")
_BEFORE_UNIT = re.compile(r" ?/ ?| in |[ _]")


class Layout:
    def __init__(self, table: Table, spec: Spec, slack: float, outputs: bool = True) -> None:
        """With `outputs` off, as for a pool, no measured property is looked for."""
        self._table, self._free = table, dict(enumerate(table.header))
        self._measured = spec.measured
        self.roles: dict[str, int] = {}
        self.variables: dict[str, int] = {}
        self.properties: dict[str, int] = {}
        self.deviations: dict[str, int] = {}
        self.replicates: dict[str, int] = {}
        self.units: dict[str, str] = {}
        self.where: dict[str, dict[int, float | str]] = {}
        """For a property, what a row must say in each of these columns."""
        with at(table.name):
            for variable in spec.process:
                self._find_quantity(variable, variable.unit or "", self.variables, variable.name)
            if outputs:
                self._find_outputs(spec, table.header)
        numeric = [
            self.variables[v.name] for v in spec.process if v.numeric and v.name in self.variables
        ]
        numeric += [*self.properties.values(), *self.deviations.values()]
        deciding = {column for where in self.where.values() for column in where}
        free = {column: title for column, title in self._free.items() if column not in deciding}
        self.alloys = AlloyReader(
            table, free, spec.columns, spec.space.elements, slack, numeric, "id" in self.roles
        )
        used = {self.alloys.formula, *(c for one in self.alloys.sets for c in one.columns)}
        self.extras = [column for column in self._free if column not in used]
        self.conditions = [c for c in self.extras if is_watched(spec, table.header[c])]

    @cached_property
    def signed(self) -> set[str]:
        """The properties of which -999 may be a true value."""
        rows = [cells for _, cells in self._table.rows]
        return {
            name
            for name, column in self.properties.items()
            if self._measured[name].signed or any(_is_negative(row[column]) for row in rows)
        }

    def meanings(self) -> dict[int, str]:
        """Each column's meaning in words."""
        found = dict.fromkeys(self.extras, "kept with the sample")
        found |= dict.fromkeys(self.conditions, "kept; replicates must agree in it")
        for name, where in self.where.items():
            found |= dict.fromkeys(where, f"which rows give {name}")
        found |= {column: role for role, column in self.roles.items()}
        found |= {column: f"process variable {name}" for name, column in self.variables.items()}
        for column in self.properties.values():
            names = (name for name, given in self.properties.items() if given == column)
            found[column] = f"value of {' or '.join(names)}"
        found |= {column: f"deviation of {name}" for name, column in self.deviations.items()}
        found |= {column: f"replicates of {name}" for name, column in self.replicates.items()}
        for one in self.alloys.sets:
            kind = "measured" if one is self.alloys.measured else "target"
            found |= {c: f"{kind} {name}, {self.alloys.unit(one)}" for name, c in one.own.items()}
            found |= {c: f"{kind} {name}, midway from its minimum" for name, c in one.upper.items()}
        if self.alloys.formula is not None:
            found[self.alloys.formula] = "target composition"
        return dict(sorted(found.items()))

    def _find_outputs(self, spec: Spec, header: list[str]) -> None:
        # Exact headers first, so that "Hardness (HV)" cannot be taken for an objective "hardness"
        # while it is another objective's column.
        by_exactness = sorted(spec.measured.values(), key=lambda p: not self._exact(p))
        for one in by_exactness:
            names = {one.name, split_unit(one.column or one.name)[0]}
            usual = [form.format(name) for name in names for form in _DEVIATION]
            column = self._take(f"the deviation of {one.name}", [one.sd_column or ""])
            column = (
                self._take(f"the deviation of {one.name}", usual, True)
                if column is None
                else column
            )
            if column is not None:
                self.deviations[one.name] = column
                self._free |= {column: header[column]} if one.where else {}
        reserved = {column for one in by_exactness for column in self._exact(one)}
        for one in by_exactness:
            self._find_quantity(one, one.stated_unit, self.properties, one.name, reserved)
            if one.where and (column := self.properties.get(one.name)) is not None:
                self._find_where(one, header, header[column])
                self._free[column] = header[column]  # Another property may take its other rows.
        for column in (*self.properties.values(), *self.deviations.values()):
            self._free.pop(column, None)
        for name, column in self.deviations.items():
            shown, unit = split_unit(header[column])[1], self.units.get(name)
            vouched = fold(header[column]) == fold(spec.measured[name].sd_column or "")
            if unit and is_unit(shown) and not (vouched or same_unit(shown, unit)):
                raise Refusal(
                    f'"{header[column]}" is in {shown}, but the unit of {name} is {unit}.'
                )
        for name in [*self.properties, *(f"{name}_sd" for name in self.deviations)]:
            for column in self._titled(f"{name}_replicates"):
                if any("|" in cell for cell in self._cells(column)):
                    self.replicates[name] = column
                    del self._free[column]
        # Out of reach of the usual headers, and back in their places afterwards.
        named = {*RESERVED, *(getattr(spec.columns, role) for role in USUAL_HEADERS)}
        ignored = {c: t for c, t in self._free.items() if t in {*spec.columns.ignore} - named}
        self._free = {c: title for c, title in self._free.items() if c not in ignored}
        for role, usual_names in USUAL_HEADERS.items():
            mapped = getattr(spec.columns, role) or ""
            order = [mapped, *usual_names]
            if role == "id":
                order = [usual_names[0], mapped, *sorted(usual_names[1:], key=self._rank_as_id)]
            for name in order:
                if (column := self._take(role, [name])) is not None:
                    self.roles[role] = column
                    break
        self._free = dict(sorted((self._free | ignored).items()))

    def _find_where(self, one: Property, header: list[str], title: str) -> None:
        """Under the property's own name, as in our sheets, a value needs no such column."""
        named = same_header(title, one.name)
        if is_export(self._table) or (named and not same_header(one.column or title, one.name)):
            return
        self.where[one.name] = {}
        for wanted, setting in one.where.items():
            columns = [n for n, other in enumerate(header) if other == wanted]
            columns = columns or [n for n, t in enumerate(header) if fold(t) == fold(wanted)]
            columns = columns or [n for n, t in enumerate(header) if same_header(t, wanted)]
            if len(columns) == 1:
                self.where[one.name][columns[0]] = setting
            elif columns or not named or self._has_other_condition(one):
                raise Refusal(
                    f'only some rows of "{title}" are {one.name}, so exactly one column must be '
                    f'headed "{wanted}". Add it, and say in each row how that sample was tested.'
                )

    def _has_other_condition(self, one: Property) -> bool:
        """Whether a column might be the one that `where` means, under another header."""
        kinds = set(map(condition_kind, one.where)) - {None}
        others = (t for t in self._free.values() if not any(same_header(t, w) for w in one.where))
        return any(condition_kind(title) in kinds for title in others)

    def _titled(self, wanted: str) -> list[int]:
        return [column for column, title in self._free.items() if fold(title) == fold(wanted)]

    def _cells(self, column: int) -> set[str]:
        return {cell_text(cells[column]) for _, cells in self._table.rows} - {""}

    def _rank_as_id(self, title: str) -> tuple[bool, bool]:
        """The campaign's own ids first, and last a running number, which each file starts anew."""
        cells = {cell for column in self._titled(title) for cell in self._cells(column)}
        return not any(map(id_parts, cells)), all(map(str.isdecimal, cells))

    def _exact(self, one: Property | Variable) -> list[int]:
        names = {fold(one.name), fold(one.column or one.name)}
        found = {column: title for column, title in self._free.items() if fold(title) in names}
        # T_age and t_age are a temperature and a time.
        if one.column in found.values() and len({title.lower() for title in found.values()}) == 1:
            return [column for column, title in found.items() if title == one.column]
        return list(found)

    def _find_quantity(
        self,
        one: Property | Variable,
        unit: str,
        found: dict[str, int],
        name: str,
        reserved: set[int] | None = None,
    ) -> None:
        columns = self._exact(one)
        stems = {fold(split_unit(title)[0]) for title in (name, one.column or name)}
        if not (columns and one.column):
            columns += [
                column
                for column, title in self._free.items()
                if column not in {*columns, *(reserved or ())}
                and fold(split_unit(title)[0]) in stems
                and (not columns or is_unit(split_unit(title)[1]))
            ]
        columns = columns or [
            column
            for column, title in self._free.items()
            if column not in (reserved or ()) and _unit_after(stems, title, unit)
        ]
        if not columns:
            return
        self._only_one(name, columns)
        title = self._free.pop(columns[0])
        exact = fold(title) in (fold(name), fold(one.column or ""))
        shown = "" if exact else _unit_after(stems, title, unit) or split_unit(title)[1]
        if shown and unit and not same_unit(shown, unit):
            raise Refusal(f'"{title}" is in {shown}, but the unit of {name} is {unit}.')
        if shown and not unit and not is_unit(shown):
            raise Refusal(f'"{title}" may or may not be {name}. If it is, set column = "{title}".')
        found[name], self.units[name] = columns[0], unit or shown

    def _take(self, meaning: str, titles: Sequence[str], any_unit: bool = False) -> int | None:
        wanted = {fold(title) for title in titles if title}
        columns = [
            column
            for column, title in self._free.items()
            if fold(title) in wanted or (any_unit and fold(split_unit(title)[0]) in wanted)
        ]
        if not columns:
            return None
        self._only_one(meaning, columns)
        del self._free[columns[0]]
        return columns[0]

    def _only_one(self, meaning: str, columns: list[int]) -> None:
        if len(columns) > 1:
            first, second = (self._free[column] for column in columns[:2])
            raise Refusal(
                f'two columns, "{first}" and "{second}", could be {meaning}. '
                "Rename one, or name the right one in campaign.toml."
            )


def _unit_after(stems: set[str], title: str, stated: str) -> str:
    """The unit of `hardness_GPa` or `Hardness / GPa`; but `T_g` and `hardness_min` have none."""
    for gap in _BEFORE_UNIT.finditer(title[:200]):
        stem, unit = title[: gap.start()], title[gap.end() :]
        if fold(stem) in stems and unit and unit[0] not in "([/":
            doubtful = re.fullmatch(r"[a-z]|min|at|[\d.].*", unit, re.IGNORECASE)
            if same_unit(unit, stated) or (is_unit(unit) and not doubtful):
                return unit
    return ""


def is_export(table: Table) -> bool:
    return table.header[:3] == ["sample_id", "batch", "status"] and "pareto" in table.header


def id_columns(table: Table, spec: Spec) -> list[int]:
    """Those that could name the samples, found without reading the rest of the table."""
    titles = {fold(title) for title in (*USUAL_HEADERS["id"], spec.columns.id) if title}
    return [column for column, title in enumerate(table.header) if fold(title) in titles]


def named_ids(table: Table, spec: Spec) -> list[str]:
    """The names in it that have the form of our ids."""
    names = (
        cell_text(cells[column]) for column in id_columns(table, spec) for _, cells in table.rows
    )
    return [name for name in dict.fromkeys(names) if "-" in id_key(name) and id_parts(name)]


def familiar_headers(spec: Spec, header: list[str]) -> int:
    """How many of these cells mean something to the campaign: finds the header under a title."""
    named: list[Property | Variable] = [*spec.measured.values(), *spec.process]
    titles = [title for one in named for title in (one.name, one.column or "")]
    titles += [value for value in vars(spec.columns).values() if isinstance(value, str)]
    titles += [*FORMULA_HEADERS, *(title for usual in USUAL_HEADERS.values() for title in usual)]
    return count_headers(header, titles, spec.space.elements)


def count_headers(header: list[str], titles: Sequence[str], elements: Sequence[str]) -> int:
    known = {fold(split_unit(title)[0]) for title in titles if title}
    count = 0
    for cell in filter(None, header):
        element = element_in(cell, elements)
        named = bool(element and element[0] in elements and len(element[1]) <= 4)
        count += named or fold(split_unit(cell)[0]) in known
    return count


def rules_digest(spec: Spec) -> str:
    """Changes when the spec would read more, or something else, from the same file."""
    columns = [(p.name, p.column, p.sd_column) for p in spec.measured.values()]
    columns += [(variable.name, variable.column, None) for variable in spec.process]
    columns += [(p.name, repr(p.where), None) for p in spec.measured.values() if p.where]
    rules = (columns, spec.columns.model_dump(exclude_defaults=True, exclude={"ignore"}))
    return hashlib.sha256(repr(rules).encode()).hexdigest()[:16]


def _is_negative(cell: Cell) -> bool:
    """And no code for a gap."""
    match = re.match(r"[-−](\d+(?:[.,]\d+)?)", cell_text(cell))
    return match is not None and -float(match[1].replace(",", ".")) not in GAP_CODES
