"""A table's objectives and phases, and the columns that name its samples."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence

from alloyloop.adapters.drafting.columns import (
    MOSTLY,
    numbers,
    texts,
    unit_in_cells,
    without_category,
    words_of,
)
from alloyloop.adapters.spec_template import Setting
from alloyloop.adapters.tables.alloy_tables import LABEL_HEADERS
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.layout import USUAL_HEADERS
from alloyloop.adapters.tables.rows import is_status
from alloyloop.domain.alloys.phase_labels import (
    SOLID_SOLUTIONS,
    checked_phase_name,
    wanted_phases,
)
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.ids import id_key
from alloyloop.domain.text import fold, is_unit, split_unit

_DEVIATION = re.compile(r"(?<![a-z])(sd|std|stdev|sterr|error)(?![a-z])", re.IGNORECASE)
_BOOKKEEPING = re.compile(
    r"\b(year|iteration|batch|id|no|number|index|actions|pareto|unnamed|ref|reference)\b"
)
_COMMON_PHASE = 0.15
_MAX_LABELS = 100


def objective_column(table: Table, wanted: str) -> int:
    """By its whole header if one fits, and else without its unit or its category."""
    forms: tuple[Callable[[str], str], ...] = (
        lambda title: title,
        fold,
        lambda title: fold(split_unit(title)[0]),
        lambda title: fold(without_category(title)),
        lambda title: fold(split_unit(without_category(title))[0]),
    )
    keys = [" ".join(wanted.split()), *[fold(wanted)] * (len(forms) - 1)]
    fits = (
        [column for column, title in enumerate(table.header) if form(title) == key]
        for form, key in zip(forms, keys, strict=True)
    )
    columns: list[int] = next(filter(None, fits), [])
    if len(columns) != 1:
        titles = "; ".join(table.header[column] for column in columns)
        hint = f" Choose from: {titles}." if titles else nearest(wanted, filter(None, table.header))
        raise Refusal(f'{table.name}: it needs exactly one column "{wanted}".{hint}')
    return columns[0]


def objective_settings(table: Table, column: int) -> list[Setting]:
    """Its column, with the unit in its cells and the deviation beside it."""
    title = table.header[column]
    found = [Setting("column", title)]
    if not is_unit(split_unit(title)[1]) and (shown := unit_in_cells(table, column)):
        found.append(Setting("unit", shown))
    following = [*table.header, ""][column + 1]
    subject = fold(_DEVIATION.sub("", split_unit(following.replace(",", " "))[0]))
    others = {fold(split_unit(other)[0]) for other in table.header if other not in (title, "")}
    if _DEVIATION.search(following) and subject not in others and numbers(table, column + 1):
        found.append(Setting("sd_column", following, "GUESS: its standard deviation"))
    return found


def result_columns(table: Table, free: Mapping[int, str]) -> list[int]:
    titled = (c for c, title in free.items() if title and not _DEVIATION.search(title))
    return [c for c in titled if not _BOOKKEEPING.search(words_of(free[c])) and numbers(table, c)]


def phase_column(free: Mapping[int, str]) -> int | None:
    """A calculated phase is no label."""
    titles = {fold(without_category(title)): column for column, title in reversed([*free.items()])}
    return next((titles[fold(title)] for title in LABEL_HEADERS if fold(title) in titles), None)


def feasibility(
    labels: Mapping[int, str], rows: Collection[int], given: Sequence[str]
) -> list[Setting]:
    """The single phases that these rows commonly have, or else their commonest label. Nothing if
    the labels are mostly in words that alloyloop does not know."""
    names = {label: _phase(label) for label in dict.fromkeys(labels.values())}
    counts = Counter(names[label] for row, label in labels.items() if row in rows)
    single = [name for name in SOLID_SOLUTIONS if counts[name] > _COMMON_PHASE * counts.total()]
    usual = [name for name, _ in counts.most_common(1) if name and name != "other"]
    wanted = list(given) or single or [n for n in usual if _is_spelt_out(n)]
    unknown = [label for label in names if not _phase(label, wanted)]
    if not given and (counts[None] > (1 - MOSTLY) * counts.total() or len(unknown) > _MAX_LABELS):
        return []
    remark = "" if given else "GUESS: the commonest among the table's alloys of this family"
    found = [Setting("phases", wanted, remark)] * bool(wanted)
    if wanted and unknown:
        meanings = dict.fromkeys(unknown, "other")
        found.append(Setting("labels", meanings, "GUESS: none of these is a wanted phase"))
    return found


def _phase(label: str, wanted: Sequence[str] = ()) -> str | None:
    """None if `import` would refuse it."""
    try:
        return checked_phase_name(label, {}, wanted_phases(wanted, {}))
    except Refusal:
        return None


def _is_spelt_out(name: str) -> bool:
    """Whether it is one known phase, or a mixture of known ones."""
    return name != "multi-phase" and all(map(_phase, name.split("+")))


def id_column(
    table: Table, free: Mapping[int, str], samples: Mapping[int, Hashable]
) -> tuple[str | None, dict[str, str]]:
    """The header of the samples' names; and those that `import` would take for ids or statuses,
    with why they are none."""
    found, ignored = None, {}
    usual = {role: set(map(fold, titles)) for role, titles in USUAL_HEADERS.items()}
    for column, title in free.items():
        names = {row: id_key(name) for row, name in texts(table, column).items() if row in samples}
        if fold(title) in usual["status"] and not all(
            map(is_status, texts(table, column).values())
        ):
            ignored[title] = "no status of a sample"
        if not re.search(r"\b(id|name|sample|alloy)\b", words_of(title)):
            continue
        pairs = {(name, samples[row]) for row, name in names.items()}
        if len(pairs) > len({*names.values()}):
            if fold(title) in usual["id"]:
                ignored[title] = "one name is used for several samples"
        elif not (found or numbers(table, column)) and len(names) == len(samples) < 2 * len(pairs):
            found = title
    return found, ignored
