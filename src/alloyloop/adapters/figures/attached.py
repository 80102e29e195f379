"""Figures of attached files: curves, and small copies of pictures."""

import io
import warnings
from base64 import b64encode
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from alloyloop.adapters.figures.style import Figure, line
from alloyloop.adapters.instruments import Trace
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal

_STRETCHES, _PIXELS = 300, 480
_PICTURES = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")


def trace_figure(title: str, traces: Mapping[str, Trace], caption: str = "") -> Figure:
    """A figure of curves that share their axes. `traces` has each curve by its legend name."""
    lines = [
        line(name, *_thinned(trace), style, markers=False)
        for style, (name, trace) in enumerate(traces.items())
    ]
    first = next(iter(traces.values()))
    return Figure(title, lines, first.x_title, first.y_title, caption)


def _thinned(trace: Trace) -> tuple[Floats, Floats]:
    """The x and y of a curve, reduced to its ends and the extremes of `_STRETCHES` segments.

    Each segment keeps its lowest and its highest point, so no peak or drop is lost.
    """
    stretches = np.array_split(np.arange(len(trace.y)), min(_STRETCHES, len(trace.y)))
    ends = (rows[pick(trace.y[rows])] for rows in stretches for pick in (np.argmin, np.argmax))
    kept = np.unique([0, *ends, len(trace.y) - 1])
    return trace.x[kept], trace.y[kept]


def thumbnail(content: bytes) -> str:
    """A small JPEG copy of a picture as a `data:` URL, or an empty string if it is no picture.

    PNG, JPEG, TIFF, BMP, GIF and WebP are read. A picture that is damaged, or has more than
    Pillow's limit of about 89 million pixels, is refused.
    """
    output = io.BytesIO()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            picture = _in_eight_bits(Image.open(io.BytesIO(content), formats=_PICTURES))
            picture.thumbnail((_PIXELS, _PIXELS))
            small = ImageOps.exif_transpose(picture).convert("RGBA")
            on_white = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small)
            on_white.convert("RGB").save(output, "JPEG", quality=80)
    except UnidentifiedImageError:
        return ""
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise Refusal("It has too many pixels for a small copy.") from None
    except Exception:  # Pillow's decoders raise errors of many kinds.
        raise Refusal("It is damaged, or is a kind of picture that cannot be shown.") from None
    return f"data:image/jpeg;base64,{b64encode(output.getvalue()).decode()}"


def _in_eight_bits(picture: Image.Image) -> Image.Image:
    """The picture with a microscope's 16 or 32 bits scaled to 8. Other pictures are unchanged.

    The levels are stretched between the 0.1th and the 99.9th percentile.
    """
    if not picture.mode.startswith(("I", "F")):
        return picture
    step = max(1, max(picture.size) // (4 * _PIXELS))
    levels = np.asarray(picture)[::step, ::step].astype(np.float32)
    low, high = np.percentile(levels[np.isfinite(levels)], [0.1, 99.9])
    shares = np.nan_to_num((levels - low) / ((high - low) or 1)).clip(0, 1)
    return Image.fromarray((255 * shares).astype(np.uint8))
