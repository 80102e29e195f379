"""Figures of attached files: curves, and small copies of pictures."""

import io
import warnings
from base64 import b64encode
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageOps

from alloyloop.adapters.figures.style import Figure, line
from alloyloop.adapters.instruments import Trace
from alloyloop.domain.arrays import Floats

_STRETCHES, _PIXELS = 300, 480
_PICTURES = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")


def trace_figure(title: str, traces: Mapping[str, Trace], caption: str = "") -> Figure:
    """Curves with the same axes, by the name of each in the legend."""
    lines = [
        line(name, *_thinned(trace), style, markers=False)
        for style, (name, trace) in enumerate(traces.items())
    ]
    first = next(iter(traces.values()))
    return Figure(title, lines, first.x_title, first.y_title, caption)


def _thinned(trace: Trace) -> tuple[Floats, Floats]:
    """The lowest and highest point of each stretch, so that no peak or drop is lost."""
    stretches = np.array_split(np.arange(len(trace.y)), min(_STRETCHES, len(trace.y)))
    ends = (rows[pick(trace.y[rows])] for rows in stretches for pick in (np.argmin, np.argmax))
    kept = np.unique([0, *ends, len(trace.y) - 1])
    return trace.x[kept], trace.y[kept]


def thumbnail(content: bytes) -> str:
    """A small copy of a picture, as a data address. It is empty for anything else."""
    output = io.BytesIO()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            picture: Image.Image = Image.open(io.BytesIO(content), formats=_PICTURES)
            if picture.mode.startswith(("I", "F")):
                # A microscope's 16 bits would be clipped to white.
                levels = np.asarray(picture, dtype=np.float32)
                levels = (levels - levels.min()) / (np.ptp(levels) or 1)
                picture = Image.fromarray((255 * levels).astype(np.uint8))
            picture.thumbnail((_PIXELS, _PIXELS))
            ImageOps.exif_transpose(picture).convert("RGB").save(output, "JPEG", quality=80)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, Warning):
        return ""
    return f"data:image/jpeg;base64,{b64encode(output.getvalue()).decode()}"
