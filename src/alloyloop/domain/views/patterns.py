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
"""How the recorded method of an accepted label starts."""
_PARENTS = {"L12": "FCC", "D022": "FCC", "B2": "BCC", "L21": "BCC", "D03": "BCC", "D019": "HCP"}


def patterns_by_sample(ledger: Ledger) -> dict[str, list[Attachment]]:
    """The attachments that are scans over 2θ, oldest first."""
    found: dict[str, list[Attachment]] = {}
    for one in ledger.attached():
        if one.kind == PATTERN:
            found.setdefault(one.sample, []).append(one)
    return found


def awaiting_a_label(spec: Spec, ledger: Ledger) -> list[str]:
    """The awaited samples that have a pattern, and lack the phase that the campaign wants."""
    patterns = patterns_by_sample(ledger)
    pending = ledger.pending(spec) if patterns else []
    return [one.id for one in pending if one.id in patterns and "phase" in one.missing(spec)]


def indexed_pattern(
    attachment: Attachment,
    found: "Suggestion",
    composition: Composition,
    wavelength: float | None = None,
    source: str | None = None,
    doubt: str = "",
) -> IndexedPattern:
    """The fields of one pattern. `source` says where the wavelength is from."""
    tallest = max((peak.height for peak in found.peaks), default=1)
    volume = atomic_volume(composition)
    lattices: list[FittedLattice] = [
        {
            "lattice": one.lattice,
            "a": round(one.a, 4),
            "c": one.c and round(one.c, 4),
            "expected_a": round(edge(one.lattice, volume, (one.c or one.a) / one.a), 3),
        }
        for one in (found.best.phases if found.best else ())
    ]
    return {
        "file": attachment.name,
        "sha256": attachment.digest,
        "wavelength": wavelength,
        "wavelength_from": source,
        "phase": found.label,
        "reason": found.reason,
        "doubt": doubt,
        "lattices": lattices,
        "shift": round(found.best.shift, 3) if found.best else None,
        "peaks": [
            {
                "two_theta": round(peak.angle, 3),
                "width": round(peak.width, 3),
                "relative_height": round(peak.height / tallest, 4),
                "hkl": name,
            }
            for peak, name in zip(found.peaks, found.names, strict=True)
        ],
    }


def phase_suggestion(
    spec: Spec, record: Record, patterns: Sequence[IndexedPattern]
) -> PhaseSuggestion:
    """One suggestion from all of a sample's patterns, which must agree."""
    own = [one for one in patterns if not one["doubt"]]
    labels = {one["phase"] for one in own}
    label = next(iter(labels)) if len(labels) == 1 else None
    reason = " ".join(dict.fromkeys(one["reason"] for one in own))
    if not own:
        reason = " ".join(one["doubt"] for one in patterns) or "It has no X-ray pattern."
    elif len(labels) > 1:
        reason = "Its patterns disagree. If one is a bad scan, use `correct --withdraw-file`."
    elif not label and len({one["reason"] for one in own}) > 1:
        reason = f"None of its {len(own)} patterns gives a label."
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
    """Why the label is not to be recorded, or nothing."""
    key = phase_key(label, spec)
    if known := record.texts("phase"):
        if all(phase_key(one, spec) == key for one in known):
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
        alike := [one for one in sorted(wanted) if _may_look_like(one, label)]
    ):
        return f"It may still be the wanted {alike[0]}, so a person must give the label."
    return ""


def _may_look_like(wanted: str, label: str) -> bool:
    """Whether the two differ only in what a pattern can miss: ordering, or a minor compound."""
    if wanted == "multi-phase":
        return "+" in label
    lattices = {_PARENTS.get(part, part) for part in wanted.split("+")}
    return lattices & {*SOLID_SOLUTIONS} == {*label.split("+")}


def lattices_in_words(pattern: IndexedPattern) -> str:
    """Like `HCP a = 2.708 Å, c = 4.292 Å`."""
    return "; ".join(
        f"{one['lattice']} a = {one['a']:.3f} Å" + (f", c = {one['c']:.3f} Å" if one["c"] else "")
        for one in pattern["lattices"]
    )


def pattern_in_words(pattern: IndexedPattern) -> str:
    """What was found in one pattern, and with which wavelength."""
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
