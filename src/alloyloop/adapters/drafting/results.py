"""A table's objectives and phases, and the columns that name its samples."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence

from alloyloop.adapters.drafting.columns import MOSTLY, ColumnContents
from alloyloop.adapters.drafting.roles import is_bookkeeping
from alloyloop.adapters.spec_template import DraftKey
from alloyloop.adapters.tables.alloy_tables import LABEL_HEADERS
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.schema import Role
from alloyloop.advice import Place
from alloyloop.domain.alloys.phase_labels import (
    SOLID_SOLUTIONS,
    checked_phase_name,
    wanted_phases,
)
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.quantities.headers import before_bracket, parse_header
from alloyloop.domain.quantities.levels import sense
from alloyloop.domain.record.ids import id_key
from alloyloop.domain.text import fold

_DEVIATION = re.compile(r"(?<![a-z])(sd|std|stdev|sterr|error)(?![a-z])", re.IGNORECASE)
_COMMON_PHASE = 0.15
_MAX_LABELS = 100


def column_named(table: Table, wanted: str) -> int:
    """The position of the one column whose header matches `wanted`. None or several are refused.

    The whole header is tried first, and then the header without its unit or a prefix like
    `PROPERTY: `.
    """
    forms: tuple[Callable[[str], str], ...] = (
        lambda title: title,
        fold,
        lambda title: fold(parse_header(title).stem),
        lambda title: fold(title.rpartition(": ")[2]),
        lambda title: fold(before_bracket(title.rpartition(": ")[2])),
    )
    keys = [" ".join(wanted.split()), *[fold(wanted)] * (len(forms) - 1)]
    fits = (
        [column for column in range(len(table.header)) if form(table.title(column)) == key]
        for form, key in zip(forms, keys, strict=True)
    )
    columns: list[int] = next(filter(None, fits), [])
    if len(columns) != 1:
        titles = "; ".join(table.header[column] for column in columns)
        hint = f" Choose from: {titles}." if titles else nearest(wanted, filter(None, table.header))
        raise Refusal(f'it needs exactly one column "{wanted}".{hint}', place=Place(table.name))
    return columns[0]


def goal_settings(contents: ColumnContents, goal: str) -> list[DraftKey]:
    """An objective's `goal` line, with `levels` if its cells are yes and no, or pass and fail."""
    senses = [meaning for text in contents.texts.values() if (meaning := sense(text))]
    has_words = any(text[:1].isalpha() and sense(text) for text in contents.texts.values())
    if not has_words or len(senses) < MOSTLY * len(contents.texts):
        return [DraftKey("goal", goal)]
    if 2 * sum(meaning.is_verdict for meaning in senses) > len(senses):
        levels = ["fail", "pass"]
    else:
        levels = ["yes", "no"] if goal == "minimize" else ["no", "yes"]
    remark = "worst first, so the goal is the last"
    return [DraftKey("goal", "maximize"), DraftKey("levels", levels, remark)]


def objective_settings(
    contents: ColumnContents, free: Mapping[int, ColumnContents]
) -> list[DraftKey]:
    """An objective's `column` line, with `unit` and `sd_column` where the table suggests them.

    `free` has the columns that have no other role, by position.
    """
    settings = [DraftKey("column", contents.title)]
    if contents.unit and not parse_header(contents.title).unit:
        settings.append(DraftKey("unit", contents.unit))
    if (following := free.get(contents.position + 1)) and _DEVIATION.search(following.title):
        subject = fold(_DEVIATION.sub("", before_bracket(following.title.replace(",", " "))))
        others = {
            fold(before_bracket(t)) for t in contents.table.header if t not in (contents.title, "")
        }
        if subject not in others and following.numbers:
            settings.append(DraftKey("sd_column", following.title, "GUESS: its standard deviation"))
    return settings


def could_be_a_result(contents: ColumnContents) -> bool:
    """Whether a column could be an objective: it has numbers, and is no setting or label."""
    is_setting = contents.column.role == Role.UNKNOWN and contents.column.quantity
    is_open = contents.column.role in (Role.PROPERTY, Role.UNKNOWN) and not is_setting
    return is_open and not is_bookkeeping(contents) and bool(contents.numbers)


def phase_column(columns: Collection[ColumnContents]) -> ColumnContents | None:
    """The column of observed phase labels, or None. A column of calculated phases is not one."""
    titles = {parse_header(contents.title).key: contents for contents in reversed([*columns])}
    keys = (parse_header(title).key for title in LABEL_HEADERS)
    return next((titles[key] for key in keys if key in titles), None)


def feasibility(
    labels: Mapping[int, str], rows: Collection[int], given: Sequence[str]
) -> list[DraftKey]:
    """The lines of [feasibility]: the wanted phases, and the meanings of unknown labels.

    `labels` has the phase labels by row number. Unless phases are `given`, the wanted ones are the
    solid solutions that label over 15% of `rows`, or else their commonest label. There are then no
    lines if many labels are in words that alloyloop does not know.
    """
    names = {label: _phase(label) for label in dict.fromkeys(labels.values())}
    counts = Counter(names[label] for row, label in labels.items() if row in rows)
    single = [name for name in SOLID_SOLUTIONS if counts[name] > _COMMON_PHASE * counts.total()]
    usual = [name for name, _ in counts.most_common(1) if name and name != "other"]
    wanted = list(given) or single or [n for n in usual if _is_spelt_out(n)]
    unknown = [label for label in names if not _phase(label, wanted)]
    if not given and (counts[None] > (1 - MOSTLY) * counts.total() or len(unknown) > _MAX_LABELS):
        return []
    remark = "" if given else "GUESS: the commonest among the table's alloys of this family"
    if not wanted:
        return []
    settings = [DraftKey("phases", wanted, remark)]
    if unknown:
        meanings = dict.fromkeys(unknown, "other")
        settings.append(DraftKey("labels", meanings, "GUESS: none of these is a wanted phase"))
    return settings


def _phase(label: str, wanted: Sequence[str] = ()) -> str | None:
    """The standard name of a phase label, or None if `import` would refuse the label."""
    try:
        return checked_phase_name(label, {}, wanted_phases(wanted, {}))
    except Refusal:
        return None


def _is_spelt_out(name: str) -> bool:
    """Whether a name is one known phase, or a mixture of known phases."""
    return name != "multi-phase" and all(map(_phase, name.split("+")))


def names_samples(contents: ColumnContents, samples: Mapping[int, Hashable]) -> bool:
    """Whether no name in the column is used for two samples.

    `samples` has a key for each row number, which is equal for the rows of one sample.
    """
    pairs = {(id_key(name), samples[row]) for row, name in contents.texts.items() if row in samples}
    return len(pairs) == len({name for name, _ in pairs})


def id_column(
    columns: Collection[ColumnContents], samples: Mapping[int, Hashable]
) -> ColumnContents | None:
    """The first column that can serve as the samples' ids, or None.

    It has a header like `ID` or `Name`, and a name in every row of `samples`. No name is used for
    two samples, and a name has fewer than two rows on average.
    """
    for contents in columns:
        if re.search(r"\b(id|name|sample|alloy)\b", contents.words) and not contents.numbers:
            is_whole = samples.keys() <= contents.texts.keys()
            if (
                is_whole
                and len(samples) < 2 * len({*contents.texts.values()})
                and names_samples(contents, samples)
            ):
                return contents
    return None
