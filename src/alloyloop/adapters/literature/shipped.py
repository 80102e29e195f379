"""Reading the shipped literature models."""

import hashlib
from collections import defaultdict
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.literature.checksums import SHA256
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.literature import (
    LiteratureEstimate,
    LiteratureModel,
    ProcessMean,
    literature_estimates,
)
from alloyloop.domain.models.literature_names import wanted_kinds
from alloyloop.domain.numerics.forest import Forest
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.spec.campaign import Spec

FOLDER = Path(__file__).parent


def shipped_estimates(spec: Spec, space: DesignSpace) -> dict[str, LiteratureEstimate]:
    models = {kind: shipped_model(kind) for kind in wanted_kinds(spec).values()}
    return literature_estimates(spec, space.survey, models) if models else {}


@cache
def shipped_model(kind: str) -> LiteratureModel:
    """The checksum is code, so `verify` takes a proposal from other models for another build's."""
    path = FOLDER / f"{kind}.npz"
    content = read_bytes(path, str(path))
    if hashlib.sha256(content).hexdigest() != SHA256[kind]:
        raise Refusal(
            f"{path} is not the model that this build shipped with. Restart alloyloop if it has "
            "just been upgraded, or else install it again."
        )
    # A member's arrays are named "NUMBER.FIELD", and the model's own "FIELD".
    parts: dict[str, dict[str, Any]] = defaultdict(dict)
    with np.load(BytesIO(content)) as arrays:
        for name, one in arrays.items():
            member, _, field = name.rpartition(".")
            parts[member][field] = one if one.ndim else one.item()
    own = parts.pop("")
    members = (Forest(**one) if "features" in one else ProcessMean(**one) for one in parts.values())
    return LiteratureModel(tuple(members), **own)
