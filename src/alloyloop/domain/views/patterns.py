"""What a sample's X-ray patterns suggest, and whether that may become its label."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.diffraction.lattices import atomic_volume, edge
from alloyloop.domain.diffraction.radiation import PATTERN
from alloyloop.domain.record.facts import Attachment
from alloyloop.domain.record.ledger import Ledger, Record, phase_key
from alloyloop.domain.record.states import SampleStatus
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.pattern_fields import FittedLattice, IndexedPattern, PhaseSuggestion

if TYPE_CHECKING:  # It loads SciPy, which `status` does without.
    from alloyloop.domain.diffraction.suggestion import Suggestion

CAVEAT = (
    "A suggestion is no proof. The method was checked on simulated patterns, and on only three "
    "real patterns of metals, all with ruthenium. A minor phase or weak ordering may not show."
)
INDEXED = "indexed X-ray pattern"
"""The start of the method that is recorded with an accepted phase label."""
_PARENTS = {"L12": "FCC", "D022": "FCC", "B2": "BCC", "L21": "BCC", "D03": "BCC", "D019": "HCP"}
"""The disordered lattice of each ordered structure."""


def patterns_by_sample(ledger: Ledger) -> dict[str, list[Attachment]]:
    """By sample id, the attached X-ray patterns, oldest first."""
    patterns: dict[str, list[Attachment]] = {}
    for attachment in ledger.attached():
        if attachment.kind == PATTERN:
            patterns.setdefault(attachment.sample, []).append(attachment)
    return patterns


def awaiting_a_label(spec: Spec, ledger: Ledger) -> list[str]:
    """The ids of the awaited samples that have an X-ray pattern but still lack a phase label."""
    patterns = patterns_by_sample(ledger)
    pending = ledger.pending(spec) if patterns else []
    return [
        record.id for record in pending if record.id in patterns and "phase" in record.missing(spec)
    ]


def indexed_pattern(
    attachment: Attachment,
    suggestion: "Suggestion",
    composition: Composition,
    wavelength: float | None = None,
    source: str | None = None,
    doubt: str = "",
) -> IndexedPattern:
    """The result of indexing one pattern, as `xrd --json` prints it.

    `wavelength` is in Å, and `source` says where it is from. `doubt` says why the pattern may not
    belong to the sample.
    """
    tallest = max((peak.height for peak in suggestion.peaks), default=1)
    volume = atomic_volume(composition)
    lattices: list[FittedLattice] = [
        {
            "lattice": phase.lattice,
            "a": round(phase.a, 4),
            "c": phase.c and round(phase.c, 4),
            "expected_a": round(edge(phase.lattice, volume, (phase.c or phase.a) / phase.a), 3),
        }
        for phase in (suggestion.best.phases if suggestion.best else ())
    ]
    return {
        "file": attachment.name,
        "sha256": attachment.digest,
        "wavelength": wavelength,
        "wavelength_from": source,
        "phase": suggestion.label,
        "reason": suggestion.reason,
        "doubt": doubt,
        "lattices": lattices,
        "shift": round(suggestion.best.shift, 3) if suggestion.best else None,
        "peaks": [
            {
                "two_theta": round(peak.angle, 3),
                "width": round(peak.width, 3),
                "relative_height": round(peak.height / tallest, 4),
                "hkl": name,
            }
            for peak, name in zip(suggestion.peaks, suggestion.names, strict=True)
        ],
    }


def phase_suggestion(
    spec: Spec, record: Record, patterns: Sequence[IndexedPattern]
) -> PhaseSuggestion:
    """The phase label that a sample's patterns suggest, and whether it can be accepted.

    There is a label only if all the patterns agree.
    """
    trusted = [pattern for pattern in patterns if not pattern["doubt"]]
    labels = {pattern["phase"] for pattern in trusted}
    label = next(iter(labels)) if len(labels) == 1 else None
    reason = " ".join(dict.fromkeys(pattern["reason"] for pattern in trusted))
    if not trusted:
        reason = " ".join(pattern["doubt"] for pattern in patterns) or "It has no X-ray pattern."
    elif len(labels) > 1:
        reason = "Its patterns disagree. If one is a bad scan, use `correct --withdraw-file`."
    elif not label and len({pattern["reason"] for pattern in trusted}) > 1:
        reason = f"None of its {len(trusted)} patterns gives a label."
    obstacle = _obstacle(spec, record, label) if label else ""
    return {
        "sample_id": record.id,
        "suggested": label,
        "recorded": record.phase(spec) or None,
        "can_accept": bool(label) and not obstacle,
        "reason": f"{reason} {obstacle}".strip(),
        "patterns": [*patterns],
    }


def _obstacle(spec: Spec, record: Record, label: str) -> str:
    """A sentence on why the label cannot be recorded. Empty if it can."""
    key = phase_key(label, spec)
    if known := record.texts("phase"):
        if all(phase_key(text, spec) == key for text in known):
            return "That is its label already."
        return f"This differs from its label {record.phase(spec)}, which stays."
    if record.is_library:
        return "It is a library, so a label belongs to one of its points."
    status = record.status(spec)
    if status in (SampleStatus.FAILED, SampleStatus.CANCELLED):
        return f"Its status is {status}, so it takes no label."
    if not record.went_out(spec):
        return "It has not been approved, so it takes no label."
    wanted = spec.feasibility.wanted if spec.feasibility else frozenset()
    if key not in wanted and (
        alike := [phase for phase in sorted(wanted) if _may_look_like(phase, label)]
    ):
        return f"It may still be the wanted {alike[0]}, so a person must give the label."
    return ""


def _may_look_like(wanted: str, label: str) -> bool:
    """Whether a pattern of the wanted phase may be indexed as `label`.

    A pattern can miss ordering, or a minor compound.
    """
    if wanted == "multi-phase":
        return "+" in label
    lattices = {_PARENTS.get(part, part) for part in wanted.split("+")}
    return lattices & {*SOLID_SOLUTIONS} == {*label.split("+")}


def lattices_in_words(pattern: IndexedPattern) -> str:
    """The fitted lattice parameters of a pattern, like `HCP a = 2.708 Å, c = 4.292 Å`."""
    return "; ".join(
        f"{fit['lattice']} a = {fit['a']:.3f} Å" + (f", c = {fit['c']:.3f} Å" if fit["c"] else "")
        for fit in pattern["lattices"]
    )


def pattern_in_words(pattern: IndexedPattern) -> str:
    """Sentences on what was found in one X-ray pattern, and with which wavelength."""
    fitted = f"Fitted: {lattices_in_words(pattern)}." if pattern["lattices"] else ""
    sentences = pattern["doubt"], pattern["reason"], fitted, _wavelength_in_words(pattern)
    return " ".join(filter(None, sentences))


def _wavelength_in_words(pattern: IndexedPattern) -> str:
    """A sentence on the wavelength and its source, or nothing if the file could not be read."""
    if pattern["wavelength_from"] == "assumed":
        return "Cu Kα is assumed, since neither the file nor the spec's [xrd] gives a wavelength."
    if not pattern["wavelength"]:
        return ""
    return f"The wavelength, {pattern['wavelength']:g} Å, is from the {pattern['wavelength_from']}."
