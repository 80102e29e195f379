"""The phase label that a pattern supports, or the reason why it supports none.

No label is suggested in any of these cases:

- A peak remains unexplained. The reason says if ordering, as in B2 or L12, would explain it.
- There are fewer than three peaks (four for HCP), or a second phase has fewer than two of its own
  (three for HCP).
- Two indexings fit about equally well.
- The scan misses the angles of the strongest lines, or has a broad halo there.
- One phase fits, but the noise could hide a peak of a fifth of the strongest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.arrays import Floats
from alloyloop.domain.diffraction.indexing import SIZE_RANGE, FittedPhase, Indexer, Indexing
from alloyloop.domain.diffraction.lattices import atomic_volume, edge, reflections
from alloyloop.domain.diffraction.peaks import HALO_WIDTH, SIGNIFICANT, Peak, find_peaks
from alloyloop.domain.diffraction.radiation import Radiation, bragg_angle, inverse_square_spacing
from alloyloop.domain.text import counted

_MARGIN = 3.0
"""The score by which the best indexing must lead: odds of about 20 to 1."""
_CLEAR = 5 * SIGNIFICANT
"""The significance that the strongest peak needs before a single phase is suggested.

A peak a fifth as strong would then have been visible.
"""
_ORDERED = {"FCC": "L12", "BCC": "B2"}


@dataclass(frozen=True)
class Suggestion:
    """The phase label that a pattern supports, with the peaks and the indexing behind it."""

    label: str | None
    """The label, like `FCC` or `BCC+FCC`, or None if the pattern supports none."""
    reason: str
    """Whole sentences that say why the label is given, or why none is."""
    peaks: Sequence[Peak] = ()
    names: Sequence[str] = ()
    """For each peak, the line that explains it, such as `FCC 111`, or an empty string."""
    best: Indexing | None = None
    """The best indexing that has enough peaks, even if it gives no label."""


def suggest(
    angles: Floats, intensities: Floats, radiation: Radiation, composition: Composition
) -> Suggestion:
    """The phase label that one scan supports for an alloy of this composition, with the reason.

    `angles` are rising values of 2θ in degrees, and `intensities` have any unit. Both are
    (points,).
    """
    peaks_and_halos = find_peaks(angles, intensities, radiation)
    sharp = [peak for peak in peaks_and_halos if peak.width < HALO_WIDTH]
    peaks = [peak for peak in sharp if not _is_beta_line(peak, sharp, radiation)]
    scanned = float(angles[0]), float(angles[-1])
    if len(peaks) < 3:
        reason = f"It has {counted(len(peaks), 'peak')}, and at least 3 are needed."
        return Suggestion(None, reason, sharp, ["" if peak in peaks else "Kβ" for peak in sharp])
    ranked = Indexer(peaks, radiation.alpha1, scanned, composition).ranked()
    # A phase with too few peaks of its own explains nothing, so those peaks remain.
    best = next((indexing for indexing in ranked if _is_supported(indexing)), None)
    lines = dict(zip(peaks, best.lines if best else [{}] * len(peaks), strict=True))
    names = [_name(lines[peak]) if peak in lines else "Kβ" for peak in sharp]
    if not best:
        reason = (
            f"No FCC, BCC or HCP lattice within {SIZE_RANGE:.0%} of the size that the composition "
            "suggests fits enough peaks. Check the anode and the sample's name."
        )
        return Suggestion(None, reason, sharp, names)
    # The close-packed planes of all three lattices, and the halo of a glass, lie about here.
    spacing = edge("FCC", atomic_volume(composition)) / 3**0.5
    low, high = bragg_angle((spacing * np.array([1.1, 0.9])) ** -2, radiation.alpha1)
    tallest = max(peak.height for peak in peaks)
    halos = [
        peak for peak in peaks_and_halos if peak.width >= HALO_WIDTH and peak.height > 0.1 * tallest
    ]
    rivals = [
        indexing
        for indexing in ranked
        if indexing is not best and indexing.score > best.score - _MARGIN
    ]
    unlabelled = Suggestion(None, "", sharp, names, best)
    if remaining := [peak for peak in peaks if not lines[peak]]:
        reason = f"{best.label} leaves {counted(len(remaining), 'peak')} unexplained."
        return replace(unlabelled, reason=reason + _ordering(best, remaining, radiation))
    if rivals := [indexing for indexing in rivals if not _only_adds_to(indexing, best)]:
        return replace(
            unlabelled, reason=f"{best.label} and {rivals[0].label} fit about equally well."
        )
    if scanned[0] > low or scanned[1] < high:
        reason = f"The scan must cover {low:.0f}° to {high:.0f}°, where the strongest lines lie."
        return replace(unlabelled, reason=reason)
    if any(low < halo.angle < high for halo in halos):
        return replace(unlabelled, reason=f"{best.label} fits, but a broad halo may be a glass.")
    if len(best.phases) == 1 and max(peak.significance for peak in peaks) < _CLEAR:
        return replace(
            unlabelled, reason=f"{best.label} fits, but the noise could hide a second phase."
        )
    reason = f"{best.label} explains all {len(peaks)} peaks."
    if best.absent:
        reason += f" It lacks {counted(best.absent, 'line')}, as with texture or a minor phase."
    return replace(unlabelled, label=best.label, reason=reason)


def _name(lines: dict[str, int]) -> str:
    """The lattices and Miller indices of a peak's lines as text, like `FCC 111, BCC 110`.

    `lines` has the index of the reflection, by lattice.
    """
    indices = {lattice: reflections(lattice).indices[line] for lattice, line in lines.items()}
    return ", ".join(f"{lattice} {''.join(map(str, hkl))}" for lattice, hkl in indices.items())


def _is_beta_line(peak: Peak, peaks: Sequence[Peak], radiation: Radiation) -> bool:
    """Whether a peak is what a filter has left of the Kβ line of a much taller peak."""
    if not radiation.beta:
        return False
    taller = np.array([other.angle for other in peaks if peak.height < 0.05 * other.height])
    places = bragg_angle(inverse_square_spacing(taller, radiation.alpha1), radiation.beta)
    return bool((np.abs(places - peak.angle) < 0.06 + 2 * peak.error).any())


def _is_supported(indexing: Indexing) -> bool:
    """Whether enough peaks are indexed to trust the indexing.

    Each phase needs more peaks of its own than it has parameters, and the specimen's shift needs
    one more. The peaks may not all be orders of one plane, since those fit any lattice. FCC alone
    needs a line with odd indices. Without one it has the lines of BCC, as when a cobalt anode is
    taken for copper.
    """

    # Among peaks that remain, two can fit a lattice by chance.
    spare = 0 if all(indexing.lines) else 1

    def has_enough(phase: FittedPhase) -> bool:
        own_lines = [
            lines[phase.lattice] for lines in indexing.lines if [*lines] == [phase.lattice]
        ]
        indices = np.array(reflections(phase.lattice).indices)[own_lines]
        if indexing.label == "FCC" and not (indices % 2).any():
            return False
        return len(own_lines) > len(phase.cell) + spare and np.linalg.matrix_rank(indices) > 1

    parameters = 1 + sum(len(phase.cell) for phase in indexing.phases)
    return sum(map(bool, indexing.lines)) > parameters and all(map(has_enough, indexing.phases))


def _only_adds_to(rival: Indexing, best: Indexing) -> bool:
    """Whether `best` has one phase, and that lattice is also among the phases of `rival`."""
    return len(best.phases) == 1 and best.label in rival.label.split("+")


def _ordering(best: Indexing, remaining: Sequence[Peak], radiation: Radiation) -> str:
    """A sentence on ordering if all the remaining peaks are superlattice lines, or else ""."""
    for phase in (fitted for fitted in best.phases if fitted.lattice in _ORDERED):
        places = bragg_angle(reflections("cubic").terms @ phase.cell, radiation.alpha1)
        places += best.shift * np.cos(np.radians(places / 2))
        if all(np.abs(places - p.angle).min() < 0.06 + 0.3 * p.width for p in remaining):
            return f" Ordering, as in {_ORDERED[phase.lattice]}, would give lines there."
    return ""
