"""One test may come in several files: exported twice, as a curve and a report, or also typed.

It counts once. Without these rules, each file would be a specimen of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import IntEnum
from statistics import fmean

from alloyloop.domain.record.facts import FROM_THE_CURVE, Measurement
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.results.comparison import Entry, ValueComparison
from alloyloop.domain.results.rows import Row, RowValue

_UNLIKE_BY_CHANCE = 3
"""How many equal values in the same order show a repeated export. One equal analysis does too."""
_DERIVED_TOLERANCE = 0.02
"""The relative gap that is allowed between a value from a curve and the machine's own."""


class _Standing(IntEnum):
    """The rank of a value's source. Of two reports of one test, the higher one is kept."""

    DERIVED = 0
    TYPED = 1
    INSTRUMENT = 2

    @classmethod
    def of(cls, method: str) -> "_Standing":
        """The rank of a value with this `Measurement.method`, which is empty for a typed value."""
        if not method:
            return cls.TYPED
        return cls.DERIVED if FROM_THE_CURVE in method else cls.INSTRUMENT


def adopt_specimens(
    comparison: ValueComparison, ledger: Ledger, by_sample: Mapping[str, list[Row]]
) -> None:
    """Sets `specimen` on the rows that repeat an earlier instrument export to that export's name.

    The values then count as repeats, and not as new replicates.
    """
    repeats = [
        (rows, *_repeated(comparison, ledger.records[sample], rows))
        for sample, rows in by_sample.items()
        if ledger.records[sample].values
    ]
    evidence = [count for _, _, count in repeats if count is not None]
    is_all_repeated = all(evidence) and sum(evidence) >= _UNLIKE_BY_CHANCE
    for rows, specimens, count in repeats:
        for row in rows if is_all_repeated or (count or 0) >= _UNLIKE_BY_CHANCE else ():
            row.specimen = specimens.get(row.number, row.specimen)


def _repeated(
    comparison: ValueComparison, record: Record, rows: list[Row]
) -> tuple[dict[int, str], int | None]:
    """By row number, the recorded specimen whose values the row repeats; and a count of evidence.

    The count is the number of equal values, in which an equal analysis counts as three. It is None
    if the sample has no value to compare with.
    """
    matches, weight = [], 0
    for name, entries in _results(comparison, rows).items():
        exports: dict[str, list[Measurement]] = defaultdict(list)
        recorded = (value for value in record.values.get(name, ()) if value.specimen)
        for value in sorted(recorded, key=lambda value: value.row or 0):
            exports[value.source].append(value)
        same: list[tuple[int, str]] = []
        for export in exports.values():
            pairs = list(zip(entries[len(same) :], export, strict=False))
            if all(comparison.key(given) == comparison.key(old) for (_, given), old in pairs):
                same += [(row.number, old.specimen) for (row, _), old in pairs]
        if exports:
            matches.append(set(same))
            weight += _UNLIKE_BY_CHANCE if name == "composition" else 1
    if not matches:
        return {}, None
    common = set.intersection(*matches)
    return dict(common), weight * len(common)


def settle_summaries(
    comparison: ValueComparison, record: Record, rows: list[Row]
) -> tuple[list[Measurement], int]:
    """Lets a test count once, where one file has its single values and another only their mean.

    Returns the recorded values that only sum up those of `rows`, and so give way to them, and the
    number of values of `rows` that only sum up recorded ones. The latter are removed from `rows`.
    """
    gone, left_out, methods = [], 0, comparison.source.methods or {}
    for name, entries in _results(comparison, rows).items():
        recorded, new = record.values.get(name, []), [given for _, given in entries]
        standing = _Standing.of(methods.get(name, ""))
        others = [value for value in recorded if _Standing.of(value.method) != standing]
        both: list[RowValue | Measurement] = [*others, *new]
        if not others or any(value.number is None or value.bound for value in both):
            continue
        # A revision of a file is compared with its own earlier values.
        specimens = {row.specimen for row, _ in entries}
        if any(value.specimen in specimens for value in recorded if value not in others):
            continue
        if len(new) == 1 and _is_a_summary(new[0], standing, others):
            row, left_out = entries[0][0], left_out + 1
            row.values = [v for v in row.values if v.property not in (name, f"{name}_sd")]
        elif not any(v.property == name and v.specimen in specimens for v in record.retracted):
            gone += _summary_among(others, new, standing)
    return gone, left_out


def _is_a_summary(given: RowValue, standing: _Standing, recorded: list[Measurement]) -> bool:
    """Whether a new value is only the mean of some `recorded` ones, and so adds nothing.

    Those must be from a source that ranks above `standing`. A typed value may also be the mean of
    several that were derived from curves.
    """
    higher = [value for value in recorded if _Standing.of(value.method) > standing]
    if not higher:
        is_a_mean = standing == _Standing.TYPED and len(recorded) > 1
        return is_a_mean and _sums_up(given, _Standing.DERIVED, recorded)
    files = ([v for v in higher if v.source == name] for name in {v.source for v in higher})
    return any(_sums_up(given, standing, values) for values in (higher, *files))


def _summary_among(
    recorded: list[Measurement], new: list[RowValue], standing: _Standing
) -> list[Measurement]:
    """A list with the one recorded value that is only the mean of the `new` ones, or an empty list.

    Its source must rank below `standing`. A person's correction never counts as such a mean.
    """
    sources, mean = Counter(v.source for v in recorded), fmean(v.number or 0 for v in new)
    summaries = [
        value
        for value in recorded
        if value.file and sources[value.source] == 1
        if (rank := _Standing.of(value.method)) < standing and _sums_up(value, rank, new)
    ]
    return sorted(summaries, key=lambda value: abs((value.number or 0) - mean))[:1]


def _sums_up(
    summary: RowValue | Measurement, standing: _Standing, values: Sequence[RowValue | Measurement]
) -> bool:
    """Whether `summary` is the mean of `values` to its last digit, or to 2% if it is `DERIVED`."""
    number, mean = summary.number or 0, fmean(value.number or 0 for value in values)
    if standing == _Standing.DERIVED:
        return abs(number - mean) <= _DERIVED_TOLERANCE * abs(mean)
    last_digit = int(Decimal(f"{number:.12g}").as_tuple().exponent)
    return abs(number - mean) <= 0.5001 * 10.0**last_digit


def _results(comparison: ValueComparison, rows: list[Row]) -> dict[str, list[Entry]]:
    """The rows' values of measured properties and their analyses, by property."""
    by_property: dict[str, list[Entry]] = defaultdict(list)
    for row in rows:
        for given in row.values:
            if given.property in comparison.spec.measured or given.property == "composition":
                by_property[given.property].append((row, given))
    return by_property
