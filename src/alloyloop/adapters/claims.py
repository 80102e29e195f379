"""The ids that each campaign has issued, posted in an inbox that others may read too."""

import hashlib
import platform
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from alloyloop.adapters.files import write_atomically


class IdClaim(BaseModel):
    """The sample ids that one campaign has issued, as it posts them in a shared inbox."""

    campaign: str
    mark: str
    """The last event that the claim covers. A history that has this event knows all of its ids."""
    prefix: str
    ids: list[str]


def mark(number: int, digest: str) -> str:
    """A text that identifies one event: its number, a hyphen and the start of its hash."""
    return f"{number:06}-{digest[:16]}"


class Claims:
    """The claim files in an inbox's folder `.alloyloop`. `own` is the path of this campaign's."""

    def __init__(self, campaign: Path, inbox: Path) -> None:
        self._home, self.inbox = campaign.resolve(), inbox.resolve()
        self._folder = inbox / ".alloyloop"
        place = f"{platform.node()}:{self._home}".encode(errors="replace")
        self.own = self._folder / f"{hashlib.sha256(place).hexdigest()[:16]}.json"

    @property
    def needed(self) -> bool:
        """Whether the inbox lies outside the campaign's folder, so that others may share it."""
        return not self.inbox.is_relative_to(self._home)

    def read(self) -> dict[Path, IdClaim]:
        """The ids that each campaign, this one too, has posted in the inbox, by the file's path.

        Files that cannot be read are skipped.
        """
        claims = {}
        for path in self._folder.glob("[!.]*.json"):
            with suppress(OSError, ValueError):
                claims[path] = IdClaim.model_validate_json(path.read_bytes())
        return claims

    def post(self, claim: IdClaim) -> None:
        """Writes the list of this campaign's ids into the inbox, unless that cannot be written."""
        with suppress(OSError):  # The share may be read-only.
            self._folder.mkdir(exist_ok=True)
            write_atomically(self.own, claim.model_dump_json().encode())
