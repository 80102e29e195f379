"""What a result file adds to the record, counted in words."""

from collections import Counter

from alloyloop.domain.record.facts import TO_A_POINT, Alias, Retraction, Withholding
from alloyloop.domain.results.merge import Merge
from alloyloop.domain.text import counted, listed


def import_counts(merged: Merge) -> str:
    """What a file adds in words, like `8 new values for 4 samples; 1 sample added`."""
    values, samples = merged.new_values, merged.new_samples
    touched = counted(len({value.sample for value in values}), "sample")
    parts = [f"{counted(len(values), 'new value')} for {touched}" if values else "no new value"]
    libraries = Counter(sample.library for sample in samples if sample.place)
    if added := len(samples) - libraries.total():
        parts.append(f"{counted(added, 'sample')} added")
    if libraries:
        noun = "library" if len(libraries) == 1 else "libraries"
        aliases = {fact.sample: fact.name for fact in merged.facts if isinstance(fact, Alias)}
        names = listed(aliases.get(library, library) for library in libraries)
        parts.append(f"{counted(libraries.total(), 'point')} added to the {noun} {names}")
    if merged.moved and (moved := len(merged.values) - len(values)):
        parts.append(f"{counted(moved, 'earlier value')} moved to the points")
    if gone := sum(type(f) is Retraction and f.cause != TO_A_POINT for f in merged.facts):
        parts.append(f"{counted(gone, 'value')} superseded")
    if withheld := sum(type(fact) is Withholding for fact in merged.facts):
        parts.append(f"{counted(withheld, 'value')} implausible")
    if merged.retracted_again:
        count = counted(len(merged.retracted_again), "value")
        parts.append(f"{count} retracted earlier, left out ({retracted_in_words(merged)})")
    if merged.summaries:
        parts.append(f"{counted(merged.summaries, 'value')} of a test that is already recorded")
    if merged.ruled_out:
        parts.append(f"{counted(merged.ruled_out, 'row')} under other conditions than where asks")
    if merged.idle:
        parts.append(f"{counted(merged.idle, 'row')} with no id and no result")
    return "; ".join(parts)


def retracted_in_words(merged: Merge) -> str:
    """Up to three values that a file repeats and a person retracted, like `LF-001-01 HV=19`."""
    return listed(f"{sample} {change}" for sample, change in merged.retracted_again)
