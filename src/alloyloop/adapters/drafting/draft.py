"""The whole draft: from a file to the text of campaign.toml."""

import re
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from textwrap import wrap

from alloyloop.adapters.drafting.alloys import (
    column_settings,
    find_alloys,
    gives_alloys,
    words_for_none,
)
from alloyloop.adapters.drafting.columns import ColumnContents
from alloyloop.adapters.drafting.family import TableFamily, main_family
from alloyloop.adapters.drafting.levels import DraftVariable, process_sections
from alloyloop.adapters.drafting.report import DraftReport, report_on
from alloyloop.adapters.drafting.results import (
    column_named,
    could_be_a_result,
    feasibility,
    goal_settings,
    id_column,
    names_samples,
    objective_settings,
    phase_column,
)
from alloyloop.adapters.drafting.roles import (
    MAX_CHOICES,
    ColumnDecision,
    ColumnRoles,
    ColumnUse,
    RowFacts,
    decide_roles,
    extra_samples,
    is_listable,
)
from alloyloop.adapters.drafting.space import with_space
from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.adapters.spec_template import Draft, DraftKey, FromTable, spec_text
from alloyloop.adapters.tables.cells import Table, noting_encoding, with_blanks, with_remarks_aside
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.implied_columns import check_names_no_alloy, with_alloy, with_tempers
from alloyloop.adapters.tables.infer import USUAL_HEADERS, count_familiar
from alloyloop.adapters.tables.read import read_tables
from alloyloop.adapters.tables.rows import is_status
from alloyloop.adapters.tables.schema import Role
from alloyloop.advice import Place
from alloyloop.domain.alloys.composition import Unit, alloy_key
from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.vocabulary import family_of
from alloyloop.domain.record.facts import TEXT_PROPERTIES
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.spec.campaign import RESERVED
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import fold

_WIDTH = 96
_MAX_LISTED = 30
_ROWS_OF_A_GRADE = 3
_TEXT_ROLES = (Role.ID, Role.PHASE, Role.STATUS)
_WATCHED = (Role.TREATMENT, Role.TEST_CONDITION, Role.UNKNOWN)


def drafted(draft: Draft, path: Path) -> tuple[str, DraftReport]:
    """Returns a campaign.toml drafted from the table at `path`, and a report on how it is read."""
    table, sheet = _table(draft, path)
    if words := words_for_none(table):
        remark = "GUESS: most rows have this in place of some amount, so it means none"
        table, sheet = with_blanks(table, words), [*sheet, DraftKey("blank", words, remark)]
    with noting_encoding(table):
        given = table
        if draft.alloy and not gives_alloys(table, _with_whole_headers(draft, table)):
            check_names_no_alloy(table, draft.ignore)
            filled = {number for number, cells in table.rows if any(cell != "" for cell in cells)}
            table = with_alloy(table, draft.alloy[0], filled)
        if not draft.objectives:
            draft = _with_an_objective(draft, table)
        drafter = _Drafter(draft, table)
        text = drafter.text(path.name, sheet, names_alloys=table is given)
        return text, report_on(drafter.table, parse_spec(text), drafter.roles.decisions)


def has_column(draft: Draft, path: Path, name: str) -> bool:
    """Whether `name` matches exactly one column of the table at `path`, by `column_named`."""
    table, _ = _table(draft, path)
    with suppress(Refusal):
        column_named(table, name)
        return True
    return False


def _table(draft: Draft, path: Path) -> tuple[Table, list[DraftKey]]:
    """The table to draft from, and the `sheet` line of [columns] if the file has several.

    Of several sheets, it is the longest that has the objectives.
    """
    wanted = [goal["name"] for goal in draft.objectives]
    familiarity = partial(count_familiar, Hints(headers={name: name for name in wanted}))

    def matters(header: list[str]) -> bool:
        return not {*map(fold, wanted)}.isdisjoint(map(fold, header))

    tables = read_tables(read_bytes(path, path.name), path.name, familiarity, matters)

    def fit(table: Table) -> tuple[bool, int]:
        with suppress(Refusal):
            return all(any(table.column(column_named(table, n))) for n in wanted), len(table.rows)
        return False, len(table.rows)

    table = max(tables, key=fit)
    if not table.rows:
        BadRows({("", number): fault for number, fault in table.faults.items()}).check()
        raise Refusal("there is no row under the header.", place=Place(table.name))
    others = ", ".join(other.sheet for other in tables if other is not table)
    sheet = DraftKey("sheet", table.sheet, f"GUESS: the longest; there is also {others}")
    return with_remarks_aside(table), [sheet] if others else []


def _with_an_objective(draft: Draft, table: Table) -> Draft:
    """The draft with a guessed objective, to be maximised: the result column with most numbers.

    A column whose header is a known property is preferred.
    """
    schema = find_alloys(table, _with_whole_headers(draft, table), ()).typed.schema
    columns = filter(could_be_a_result, (ColumnContents(table, schema, n) for n in schema.kept))
    first = max(
        columns,
        key=lambda contents: (contents.column.role == Role.PROPERTY, len(contents.numbers)),
        default=None,
    )
    if not first:
        raise Refusal("Name at least one objective, as in --maximize hardness.")
    remarks = [*draft.remarks, "GUESS: the objective is the fullest column of results, maximised."]
    return replace(draft, objectives=[{"name": first.title, "goal": "maximize"}], remarks=remarks)


def _with_whole_headers(draft: Draft, table: Table) -> Draft:
    """The draft with each name in `ignore` replaced by the whole header that it refers to."""
    return replace(draft, ignore=[table.title(column_named(table, n)) for n in draft.ignore])


class _Drafter:
    """Decides what each column of one table is, and writes the spec that says so."""

    def __init__(self, draft: Draft, table: Table) -> None:
        self.table, self.roles = table, ColumnRoles()
        self._remarks = [*draft.remarks, *wrap(table.remark_on_encoding, _WIDTH)]
        self._goals = {column_named(table, goal["name"]): goal["goal"] for goal in draft.objectives}
        self._chosen = {
            column_named(table, name): use
            for use, names in (
                (ColumnUse.VARIED, draft.process),
                (ColumnUse.CONDITION, draft.conditions),
                (ColumnUse.IGNORE, draft.ignore),
            )
            for name in names
        }
        named = sum(map(len, (draft.objectives, draft.process, draft.conditions, draft.ignore)))
        if len(self._goals | self._chosen) < named:
            raise Refusal("two options name the same column.", place=Place(table.name))
        # A chosen column may be headed like an element: Y, H.
        objectives = tuple(Property(name=f"goal {n}", column=table.title(n)) for n in self._goals)
        unread = replace(draft, ignore=[table.title(position) for position in self._chosen])
        self._alloys = find_alloys(table, unread, objectives)
        if (wider := with_tempers(table, self._alloys.typed.schema)) is not table:
            self.table = table = wider
            self._alloys = find_alloys(table, unread, objectives)
        self._draft = replace(draft, unit=self._alloys.unit)
        self._schema = schema = self._alloys.typed.schema
        self._free = {
            position: ColumnContents(table, schema, position)
            for position, column in enumerate(schema.columns)
            if not column.is_read or column.role in _TEXT_ROLES
        }
        reserved = [*RESERVED, "pareto", "remake_of", "measurements"]
        self._taken = {*map(fold, [*reserved, *self._alloys.elements, *draft.elements])}

    def text(self, source: str, sheet: list[DraftKey], names_alloys: bool) -> str:
        """The text of campaign.toml, drafted from the file called `source`.

        `sheet` has the first lines of [columns]. `names_alloys` is False if the alloy came from
        `--alloy`, and not from the table.
        """
        table, alloys, draft, sections = self.table, self._alloys, self._draft, FromTable()
        goals = {
            self._objective_name(n): ColumnContents(table, self._schema, n) for n in self._goals
        }
        measured = {
            name: {
                r: contents.numbers.get(r, 0)
                for r in contents.numbers or contents.texts
                if r in alloys.by_row
            }
            for name, contents in goals.items()
        }
        known = {row: alloys.by_row[row] for rows in measured.values() for row in rows}
        unit, balance = Unit(draft.space_unit or Unit.ATOMIC), alloys.draft.balance
        family = main_family(known or alloys.by_row, unit, balance, draft.elements)
        fixed = draft.alloy or self._fixed_alloys()
        if fixed:
            family = replace(family, rows=list(known or alloys.by_row))
        phase = self._phases(family, sections)
        keys = {row: alloy_key(alloy) for row, alloy in alloys.by_row.items()}
        is_mechanical = all(family_of(contents.title) != "other" for contents in goals.values())
        free, rows = (
            list(self._free.values()),
            RowFacts(keys, measured, {*family.rows}, is_mechanical),
        )
        self.roles = decide_roles(free, rows, self._chosen, self._first_result())
        usable = [row for row in sorted(known) if row in rows.family] or family.rows
        sections.process, rules = process_sections(
            self._variables(), self.roles, usable, bool(fixed)
        )
        for name, contents in goals.items():
            settings = [
                DraftKey("name", name),
                *goal_settings(contents, self._goals[contents.position]),
            ]
            settings += objective_settings(contents, self._free)
            if where := self.roles.where[name]:
                remark = "GUESS: the goal is under the commonest test conditions"
                blank = '; "-" is a blank' if "-" in where.values() else ""
                settings.append(DraftKey("where", where, remark + blank))
            sections.objectives.append(settings)
        layout, lookalikes = column_settings(alloys, self.roles.decisions)
        for position, why in lookalikes.items():
            # Rows that differ in a look-alike are no replicates either.
            is_apart = position in self._free and extra_samples(
                self._free[position], self.roles.tests
            )
            use = ColumnUse.SEPARATE if is_apart else ColumnUse.IGNORE
            self.roles.decisions[position] = ColumnDecision(use, why, is_doubtful=bool(is_apart))
        sections.columns = [*sheet, *(layout if names_alloys else []), *phase, *self._ids()]
        sections.columns += self._listing(
            ColumnUse.SEPARATE, "separate", "these tell samples apart"
        )
        sections.columns += self._listing(ColumnUse.IGNORE, "ignore", "only kept")
        remarks = [f"Drafted from {source}. Check every line.", *self._remarks]
        draft = replace(draft, remarks=remarks + self._overview(family, len(known)))
        if fixed and (draft.alloy or sections.process):
            guess = "GUESS: only the treatments vary; --elements varies the alloy"
            remark = "" if draft.alloy else guess
            sections.space = [
                DraftKey("alloy", fixed[0] if len(fixed) == 1 else list(fixed), remark)
            ]
            if draft.space_unit:
                sections.space.append(DraftKey("unit", draft.space_unit))
            if rules:
                sections.space.append(DraftKey("constraints", rules))
            return spec_text(replace(draft, alloy=fixed), sections)
        return with_space(draft, sections, alloys, family, rules)

    def _fixed_alloys(self) -> list[str]:
        """The names of the table's grades if the campaign should keep to them; else empty.

        It should if every alloy is a known grade, and there is one grade or a few with three rows
        each on average. No option may ask for the composition to vary.
        """
        draft, alloys = self._draft, self._alloys
        names = {grade: name for name, grade in alloys.grades.items()}
        known = [grade.composition for grade in names]
        are_all = all(alloy in known for alloy in alloys.by_row.values())
        are_few = len(names) <= min(MAX_CHOICES, max(len(alloys.by_row) // _ROWS_OF_A_GRADE, 1))
        is_open = draft.elements or draft.pool or draft.step or draft.balance
        return list(names.values()) if are_all and are_few and not is_open else []

    def _first_result(self) -> int:
        """The position of the first result column to the right of where the composition starts.

        It is the number of columns if there is none.
        """
        roles = [column.role for column in self._schema.columns]
        start = next(n for n, role in enumerate(roles) if role in (Role.AMOUNT, Role.FORMULA))
        after = (
            n for n in range(start, len(roles)) if n in self._goals or self._is_trailing_result(n)
        )
        return next(after, len(roles))

    def _is_trailing_result(self, position: int) -> bool:
        """Whether a column is a result with no known treatment or test condition after it."""
        roles = [column.role for column in self._schema.columns[position:]]
        return roles[0] == Role.PROPERTY and not {Role.TREATMENT, Role.TEST_CONDITION} & {*roles}

    def _objective_name(self, position: int) -> str:
        """The spec's name for the objective in this column. A reserved header is refused."""
        if not (name := self._name(self.table.title(position))):
            title = self.table.title(position)
            cause = f'"{title}" cannot head an objective. Rename it.'
            raise Refusal(cause, place=Place(self.table.name))
        return name

    def _variables(self) -> list[DraftVariable]:
        """A process variable for each column whose use is `VARIED` or `HELD`.

        A guessed column loses its use if it fails `is_listable` or gets no name. If the user chose
        that column, it is refused.
        """
        # Constraints name variables beside the computed quantities.
        self._taken |= {*map(fold, QUANTITIES)}
        variables = []
        for position, decision in sorted(self.roles.decisions.items()):
            if decision.use in (ColumnUse.VARIED, ColumnUse.HELD):
                contents = self._free[position]
                if name := is_listable(contents) and self._name(contents.title, contents.dimension):
                    variables.append(DraftVariable(name, contents))
                elif position in self._chosen:
                    cause = "is empty, has too many values, or is not the only column of that name"
                    raise Refusal(f'"{contents.title}" {cause}.', place=Place(self.table.name))
                else:
                    del self.roles.decisions[position]
        return variables

    def _name(self, title: str, dimension: str = "") -> str | None:
        """Reserves and returns a unique spec name for the header `title`; None if it is taken."""
        if fold(title) in self._taken:
            return None
        header = parse_header(title)
        stems = [fold(parse_header(other).stem) for other in self.table.header]
        has_twin = stems.count(fold(header.stem)) > 1
        long = f"{header.stem} {dimension or header.unit}" if has_twin else header.stem
        name = re.sub(r"\W+", "_", long).strip("_").lower()
        name = f"value_{name}".strip("_") if not name[:1].isalpha() else name
        others = {fold(other) for other in self.table.header if other != title}
        while fold(name) in self._taken | others | {*TEXT_PROPERTIES}:
            name += "_value"
        # A temperature and a time may have headers that differ only in case.
        self._taken |= {fold(name)} if dimension else {fold(name), fold(title)}
        return name

    def _phases(self, family: TableFamily, sections: FromTable) -> list[DraftKey]:
        """Fills in [feasibility], and returns the line of [columns] that names the phase column."""
        labels = phase_column(
            [contents for n, contents in self._free.items() if n not in self._chosen]
        )
        sections.feasibility = feasibility(
            labels.texts if labels else {}, {*family.rows}, self._draft.phases
        )
        if not labels:
            return []
        del self._free[labels.position]
        if labels.texts and not sections.feasibility:
            self._remarks += wrap(
                f'"{labels.title}" is kept, but no phase is sought, since its labels name none '
                "that alloyloop knows. [feasibility] with labels can say what they mean.",
                _WIDTH,
            )
        return [DraftKey("phase", labels.title)]

    def _ids(self) -> list[DraftKey]:
        """Returns the `id` line of [columns], if any, and gives a use to undecided columns.

        A column in which the rows of one alloy differ gets the use `SEPARATE`. If the table has
        ids, a column in which the rows of one id differ gets `IGNORE`.
        """
        decisions, samples = self.roles.decisions, self.roles.samples
        rest = [contents for position, contents in self._free.items() if position not in decisions]
        ids = id_column(rest, samples)
        for contents in rest:
            if contents.column.role == Role.STATUS and not all(
                map(is_status, contents.texts.values())
            ):
                decisions[contents.position] = ColumnDecision(
                    ColumnUse.IGNORE, "no status of a sample"
                )
            elif _is_headed_as_id(contents) and not names_samples(contents, samples):
                decisions[contents.position] = ColumnDecision(
                    ColumnUse.IGNORE, "it has one name for several samples"
                )
            elif contents.column.role == Role.ID:
                ids = ids or contents
        use, why = ColumnUse.SEPARATE, "rows of one alloy differ in it"
        groups: dict[int, Hashable] = {
            row: alloy_key(alloy) for row, alloy in self._alloys.by_row.items()
        }
        if ids:
            use, why = ColumnUse.IGNORE, "rows with the same id differ in it"
            groups = {row: ids.texts.get(row) or sample for row, sample in samples.items()}
        for contents in (
            contents
            for contents in rest
            if contents.position not in decisions and contents is not ids
        ):
            if contents.column.role in _WATCHED and extra_samples(contents, groups):
                is_doubtful = bool(ids) or (
                    contents.position < self._first_result()
                    and extra_samples(contents, self.roles.tests) > 0
                )
                decisions[contents.position] = ColumnDecision(
                    use, why, is_doubtful and is_listable(contents)
                )
        return [DraftKey("id", ids.title, "GUESS: the lab's own names")] if ids else []

    def _listing(self, use: ColumnUse, key: str, meaning: str) -> list[DraftKey]:
        """The line `key` of [columns], which lists the columns with this use, if any."""
        titles = defaultdict(list)
        for position, decision in sorted(self.roles.decisions.items()):
            if decision.use == use:
                titles[decision.why].append(self.table.title(position))
        remark = "; ".join(f"{', '.join(same)}: {why}" for why, same in titles.items())
        listed = list(dict.fromkeys(title for same in titles.values() for title in same))
        return [DraftKey(key, listed, f"GUESS: {meaning}. {remark}")] if listed else []

    def _overview(self, family: TableFamily, rows: int) -> list[str]:
        """The comment lines at the top of the draft: which alloys it covers, and unused columns.

        `rows` is the number of table rows that have a result.
        """
        lines = []
        if len(family.rows) < rows:
            kind = f"{family.base} alloys" if family.base else "alloys of one family"
            lines += wrap(
                f"GUESS: the space is that of the {kind} in {len(family.rows):,} of {rows:,} rows. "
                "The others inform the models. --balance or --elements chooses another family.",
                _WIDTH,
            )
        kept = {
            n for n, decision in self.roles.decisions.items() if decision.use != ColumnUse.SEPARATE
        }
        others = [
            contents.title
            for n, contents in self._free.items()
            if n not in kept and could_be_a_result(contents)
        ]
        if others:
            lines.append("Other numeric columns, which could be objectives or treatments:")
            lines += [f"  {title}" for title in others[:_MAX_LISTED]]
            if len(others) > _MAX_LISTED:
                lines.append(f"  and {len(others) - _MAX_LISTED} more")
        return lines


def _is_headed_as_id(contents: ColumnContents) -> bool:
    return fold(contents.title) in map(fold, USUAL_HEADERS[Role.ID])
