"""What a campaign has issued, noted outside its database so that a restore cannot undo it.

These files are evidence, not state: a campaign that has lost them goes on, and writes them again.
"""

import hashlib
import platform
import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from alloyloop.adapters.files import write_atomically
from alloyloop.domain.record.facts import Seal
from alloyloop.domain.record.recovery import Witness


def mark(number: int, digest: str) -> str:
    """Names one event of one history."""
    return f"{number:06}-{digest[:16]}"


class Register:
    """In the campaign's folder: a file for each stretch of events that issued or sent samples."""

    def __init__(self, campaign: Path) -> None:
        self._campaign, self.folder = campaign, campaign / ".issued"

    def marks(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("[!.]*.json"))

    def read(self, name: str) -> Witness | None:
        """None if the file is damaged."""
        return _parsed(Witness, self.folder / f"{name}.json")

    def write(self, name: str, witness: Witness) -> None:
        write_atomically(self.folder / f"{name}.json", _adapter(Witness).dump_json(witness))

    def remove(self, name: str) -> None:
        (self.folder / f"{name}.json").unlink(missing_ok=True)

    def new_seal(self) -> Seal:
        """A copy of the file has another inode or another change time, whatever tool makes it."""
        path, home = self.folder / f"{secrets.token_hex(8)}.seal", str(self._campaign.resolve())
        write_atomically(path, home.encode(errors="surrogateescape"))
        return Seal(home.encode(errors="replace").decode(), path.name, _stamp(path))

    def drop_other_seals(self, seal: Seal) -> None:
        for path in self.folder.glob("*.seal"):
            if path.name != seal.name:
                path.unlink(missing_ok=True)

    def is_sealed(self, seal: Seal) -> bool:
        return _stamp(self.folder / seal.name) == seal.stamp

    def twins(self, seal: Seal) -> list["Register"]:
        """The other folders of this campaign: the one that it was copied from, or taken over by."""
        homes = {seal.folder}
        with suppress(OSError):
            homes.add((self.folder / seal.name).read_text("utf-8", "surrogateescape"))
        others = (Register(Path(home)) for home in sorted(homes - {str(self._campaign.resolve())}))
        return [other for other in others if {*other.marks()} & {*self.marks()}]

    def hand_over(self, successor: Path) -> None:
        """Breaks the seal, so that this folder holds, and says where the campaign went on."""
        for path in self.folder.glob("*.seal"):
            write_atomically(path, str(successor.resolve()).encode(errors="surrogateescape"))


@dataclass
class Claim:
    """A campaign's ids, posted in an inbox that others may read too."""

    campaign: str
    mark: str
    prefix: str
    ids: list[str]


class Claims:
    def __init__(self, campaign: Path, inbox: Path) -> None:
        self._home, self._inbox = campaign.resolve(), inbox.resolve()
        self.folder = inbox / ".alloyloop"
        place = f"{platform.node()}:{self._home}".encode(errors="replace")
        self.own = self.folder / f"{hashlib.sha256(place).hexdigest()[:16]}.json"

    @property
    def needed(self) -> bool:
        """In its own folder, a campaign's register speaks for it."""
        return not self._inbox.is_relative_to(self._home)

    def read(self) -> dict[Path, Claim]:
        posted = ((path, _parsed(Claim, path)) for path in self.folder.glob("[!.]*.json"))
        found = {path: claim for path, claim in posted if claim}
        for home in self._inbox.parents if self.needed else ():
            if marks := (host := Register(home)).marks():
                ids = [s.id for name in marks for s in (host.read(name) or Witness()).samples]
                prefix = ids[-1].partition("-")[0] if ids else ""
                found[host.folder] = Claim(str(home), marks[-1], prefix, ids)
        return found

    def post(self, claim: Claim) -> None:
        with suppress(OSError):  # The share may be read-only.
            self.folder.mkdir(exist_ok=True)
            write_atomically(self.own, _adapter(Claim).dump_json(claim))


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_ino}-{status.st_ctime_ns}"


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _parsed(kind: type, path: Path) -> Any:
    try:
        return _adapter(kind).validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None
