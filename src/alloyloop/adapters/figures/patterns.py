"""An X-ray pattern, with its indexed and remaining peaks."""

import numpy as np

from alloyloop.adapters.figures.style import COLOURS, GREY, RED, SYMBOLS, Figure, line, points
from alloyloop.adapters.instruments.protocol import Trace
from alloyloop.domain.views.pattern_fields import IndexedPattern
from alloyloop.domain.views.patterns import CAVEAT, pattern_in_words

_MOST_POINTS = 3000


def pattern_figure(sample: str, scan: Trace, pattern: IndexedPattern) -> Figure:
    """The plot of a sample's X-ray pattern, with its peaks marked and any suggested phase.

    The square root of the intensity is drawn, so that weak peaks show.
    """
    y = np.sqrt(np.maximum(scan.y, 0))
    size = -(-len(y) // _MOST_POINTS)
    groups = np.pad(y, (0, -len(y) % size)).reshape(-1, size)
    kept = groups.argmax(axis=1) + size * np.arange(len(groups))
    traces = [line("", scan.x[kept], y[kept], markers=False)]
    traces[0]["line"] = {"color": "#1d2530", "width": 1}
    lattices = [fitted["lattice"] for fitted in pattern["lattices"]]
    marks = [(name, COLOURS[2 * n], SYMBOLS[n]) for n, name in enumerate(lattices)]
    labels = []
    for row, (name, colour, symbol) in enumerate([*marks, ("Kβ", GREY, "square"), ("", RED, "x")]):
        peaks = [
            peak for peak in pattern["peaks"] if (name in peak["hkl"] if name else not peak["hkl"])
        ]
        angles, heights = [peak["two_theta"] for peak in peaks], []
        for peak in peaks:
            is_near = np.abs(scan.x - peak["two_theta"]) <= min(peak["width"] / 2, 0.25)
            is_second = row == 1 and "," in peak["hkl"]
            heights.append(y[is_near].max(initial=0) + np.ptp(y) * (0.22 if is_second else 0.04))
            if name in lattices:
                place = {"x": peak["two_theta"], "y": float(heights[-1]), "yanchor": "bottom"}
                text = {"text": peak["hkl"].partition(f"{name} ")[2][:3], "textangle": -90}
                style = {"showarrow": False, "yshift": 4, "font": {"size": 10, "color": colour}}
                labels.append(place | text | style)
        hover = [f"{peak['two_theta']:.2f}° {peak['hkl']}" for peak in peaks]
        if peaks:
            title = name or "unexplained"
            traces.append(
                points(title, angles, heights, hover, color=colour, symbol=symbol, size=7)
            )
    sentences = ["No phase is suggested.", pattern_in_words(pattern)]
    if pattern["phase"] and not pattern["doubt"]:
        sentences = [f"Suggested: {pattern['phase']}.", pattern_in_words(pattern), CAVEAT]
    limits = [float(y.min() - 0.03 * np.ptp(y)), float(y.max() + 0.4 * np.ptp(y))]
    return Figure(
        f"{sample}: X-ray pattern {pattern['file']}",
        traces,
        scan.x_title,
        "Square root of intensity",
        " ".join(sentences),
        {"annotations": labels, "yaxis": {"range": limits}, "showlegend": True},
    )
