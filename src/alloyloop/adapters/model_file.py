"""Phase models as JSON files."""

import json
from pathlib import Path

from alloyloop.adapters.files import decode, read_bytes, write_atomically
from alloyloop.adapters.spec_file import LITERATURE
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.models.phase.model import PhaseModel
from alloyloop.domain.spec.sections import validated


def read_model(path: Path | None) -> PhaseModel:
    """The phase model in a JSON file or, without a path, the one that ships with alloyloop."""
    path = path or LITERATURE
    return parse_model(read_bytes(path, str(path)), str(path))


def parse_model(content: bytes, name: str) -> PhaseModel:
    """The phase model in the bytes of a JSON file. A refusal calls the file `name`."""
    with at(f"{name} is not a model from `alloyloop phase fit`"):
        try:
            return validated(PhaseModel, json.loads(decode(content, name)))
        except (ValueError, RecursionError) as error:
            raise Refusal(f"it is not JSON ({error}).") from None


def write_model(path: Path, model: PhaseModel) -> None:
    """Writes a phase model as JSON, atomically."""
    write_atomically(path, model.model_dump_json().encode() + b"\n")
