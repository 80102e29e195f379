"""Reading campaign.toml and the files that it names."""

import tomllib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from alloyloop.adapters.files import decode, read_bytes
from alloyloop.advice import Command
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.sections import validated

SPEC_FILE = "campaign.toml"
LITERATURE = Path(__file__).with_name("literature_model.json")
"""The file of the shipped phase model."""
LONGEST = 200_000
"""The most characters in campaign.toml."""


def read_spec_text(folder: Path) -> str:
    """The text of the campaign.toml in this folder."""
    if not (folder / SPEC_FILE).exists():
        raise Refusal(f"There is no {SPEC_FILE} in {folder}. `{Command('init')}` writes one.")
    return decode(read_bytes(folder / SPEC_FILE, SPEC_FILE), SPEC_FILE)


@lru_cache(maxsize=8)
def parse_spec(text: str) -> Spec:
    """The validated spec in the text of a campaign.toml."""
    with at(SPEC_FILE):
        if len(text) > LONGEST:
            raise Refusal(f"it is longer than the limit of {LONGEST:,} characters.")
        try:
            table = tomllib.loads("\n".join(text.replace("\xa0", " ").splitlines()))
        except (ValueError, RecursionError) as error:
            hint = ' Use straight quotes (").' if {*text} & {*"“”‘’"} else ""
            raise Refusal(f"it is not valid TOML: {error}.{hint}") from None
        return validated(Spec, table)


def named_files(spec: Spec) -> Mapping[str, str]:
    """The paths of the spec's pool, earlier tables and phase prior, by a role such as "pool"."""
    paths = {"pool": spec.space.pool}
    paths |= {role: source.path for role, source in spec.optimizer.earlier_by_role.items()}
    if spec.feasibility and spec.feasibility.prior.lower() not in ("none", "literature"):
        paths["prior"] = spec.feasibility.prior
    return {role: path for role, path in paths.items() if path}


def read_named_files(spec: Spec, folder: Path) -> dict[str, bytes]:
    """The bytes of each file that proposals depend on, by role, such as "pool" or "prior"."""
    files = {
        role: read_bytes((folder / name).resolve(), name)
        for role, name in named_files(spec).items()
    }
    if spec.feasibility and spec.feasibility.prior.lower() == "literature":
        # Stored like any other prior, so that old proposals replay after the shipped one changes.
        files["prior"] = LITERATURE.read_bytes()
    return files
