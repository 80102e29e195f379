"""The phase label that a pattern supports, or the reason why it supports none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.arrays import Floats
from alloyloop.domain.diffraction.indexing import SIZE_RANGE, Indexer, Indexing, Phase
from alloyloop.domain.diffraction.lattices import atomic_volume, edge, reflections
from alloyloop.domain.diffraction.peaks import HALO_WIDTH, SIGNIFICANT, Peak, find_peaks
from alloyloop.domain.diffraction.radiation import Radiation, bragg_angle, inverse_square_spacing
from alloyloop.domain.text import counted

_MARGIN = 3.0
"""The score by which the best indexing must lead: odds of about 20 to 1."""
_CLEAR = 5 * SIGNIFICANT
"""For a single phase, a peak of a fifth of the strongest must have been visible."""
_ORDERED = {"FCC": "L12", "BCC": "B2"}


@dataclass(frozen=True)
class Suggestion:
    label: str | None
    reason: str
    """Whole sentences."""
    peaks: Sequence[Peak] = ()
    names: Sequence[str] = ()
    """For each peak, what explains it, such as `FCC 111`. It is empty if the peak remains."""
    best: Indexing | None = None


def suggest(
    angles: Floats, intensities: Floats, radiation: Radiation, composition: Composition
) -> Suggestion:
    """Finds and indexes the peaks of one scan over 2θ, whose angles rise."""
    found = find_peaks(angles, intensities, radiation)
    every = [peak for peak in found if peak.width < HALO_WIDTH]
    peaks = [peak for peak in every if not _is_beta_line(peak, every, radiation)]
    scanned = float(angles[0]), float(angles[-1])
    if len(peaks) < 3:
        reason = f"It has {counted(len(peaks), 'peak')}, and at least 3 are needed."
        return Suggestion(None, reason, every, ["" if p in peaks else "Kβ" for p in every])
    ranked = Indexer(peaks, radiation.alpha1, scanned, composition).ranked()
    # A phase with too few peaks of its own explains nothing, so those peaks remain.
    best = next((one for one in ranked if _is_supported(one)), None)
    lines = dict(zip(peaks, best.lines if best else [{}] * len(peaks), strict=True))
    names = [_name(lines[peak]) if peak in lines else "Kβ" for peak in every]
    if not best:
        reason = (
            f"No FCC, BCC or HCP lattice within {SIZE_RANGE:.0%} of the size that the composition "
            "suggests fits enough peaks. Check the anode and the sample's name."
        )
        return Suggestion(None, reason, every, names)
    # The close-packed planes of all three lattices, and the halo of a glass, lie about here.
    spacing = edge("FCC", atomic_volume(composition)) / 3**0.5
    low, high = bragg_angle((spacing * np.array([1.1, 0.9])) ** -2, radiation.alpha1)
    tallest = max(peak.height for peak in peaks)
    halos = [p for p in found if p.width >= HALO_WIDTH and p.height > 0.1 * tallest]
    rivals = [one for one in ranked if one is not best and one.score > best.score - _MARGIN]
    doubt = Suggestion(None, "", every, names, best)
    if remaining := [peak for peak in peaks if not lines[peak]]:
        reason = f"{best.label} leaves {counted(len(remaining), 'peak')} unexplained."
        return replace(doubt, reason=reason + _ordering(best, remaining, radiation))
    if rivals := [one for one in rivals if not _only_adds_to(one, best)]:
        return replace(doubt, reason=f"{best.label} and {rivals[0].label} fit about equally well.")
    if scanned[0] > low or scanned[1] < high:
        reason = f"The scan must cover {low:.0f}° to {high:.0f}°, where the strongest lines lie."
        return replace(doubt, reason=reason)
    if any(low < halo.angle < high for halo in halos):
        return replace(doubt, reason=f"{best.label} fits, but a broad halo may be a glass.")
    if len(best.phases) == 1 and max(peak.significance for peak in peaks) < _CLEAR:
        return replace(doubt, reason=f"{best.label} fits, but the noise could hide a second phase.")
    reason = f"{best.label} explains all {len(peaks)} peaks."
    if best.absent:
        reason += f" It lacks {counted(best.absent, 'line')}, as with texture or a minor phase."
    return replace(doubt, label=best.label, reason=reason)


def _name(lines: dict[str, int]) -> str:
    indices = {lattice: reflections(lattice).indices[line] for lattice, line in lines.items()}
    return ", ".join(f"{lattice} {''.join(map(str, hkl))}" for lattice, hkl in indices.items())


def _is_beta_line(peak: Peak, peaks: Sequence[Peak], radiation: Radiation) -> bool:
    """Whether it is what a filter has left of the Kβ line of a much taller peak."""
    if not radiation.beta:
        return False
    taller = np.array([one.angle for one in peaks if peak.height < 0.05 * one.height])
    places = bragg_angle(inverse_square_spacing(taller, radiation.alpha1), radiation.beta)
    return bool((np.abs(places - peak.angle) < 0.06 + 2 * peak.error).any())


def _is_supported(indexing: Indexing) -> bool:
    """Whether each phase has more peaks of its own than it has parameters.

    The height error takes one more peak, and the orders of one plane fit any lattice. FCC with
    even indices alone has the lines of BCC, as when a cobalt anode is taken for copper.
    """

    # Among peaks that remain, two can fit a lattice by chance.
    spare = 0 if all(indexing.lines) else 1

    def has_enough(phase: Phase) -> bool:
        own = [lines[phase.lattice] for lines in indexing.lines if [*lines] == [phase.lattice]]
        indices = np.array(reflections(phase.lattice).indices)[own]
        if indexing.label == "FCC" and not (indices % 2).any():
            return False
        return len(own) > len(phase.cell) + spare and np.linalg.matrix_rank(indices) > 1

    parameters = 1 + sum(len(phase.cell) for phase in indexing.phases)
    return sum(map(bool, indexing.lines)) > parameters and all(map(has_enough, indexing.phases))


def _only_adds_to(rival: Indexing, best: Indexing) -> bool:
    """Whether it is the best single phase again, beside one that no peak calls for."""
    return len(best.phases) == 1 and best.label in rival.label.split("+")


def _ordering(best: Indexing, remaining: Sequence[Peak], radiation: Radiation) -> str:
    """A sentence if the peaks that remain are all superlattice lines, and otherwise nothing."""
    for phase in (one for one in best.phases if one.lattice in _ORDERED):
        places = bragg_angle(reflections("cubic").terms @ phase.cell, radiation.alpha1)
        places += best.shift * np.cos(np.radians(places / 2))
        if all(np.abs(places - p.angle).min() < 0.06 + 0.3 * p.width for p in remaining):
            return f" Ordering, as in {_ORDERED[phase.lattice]}, would give lines there."
    return ""
