"""Telling the one folder that may send to an instrument from its copies.

A seal is a file whose inode and change time are in the record. So the folder can be renamed on its
disk, but a copy, `chmod -R` or `chown -R` breaks the seal and makes the campaign hold.
"""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from alloyloop.adapters.files import write_atomically
from alloyloop.domain.record.facts import Seal

SEALS = ".issued"


class Seals:
    """The seal files of one campaign folder. Each holds the path of the folder that sends."""

    def __init__(self, campaign: Path) -> None:
        self._campaign, self._folder = campaign.resolve(), campaign / SEALS

    def new(self) -> Seal:
        """Writes a new seal file, and returns a `Seal` with its inode and change time.

        A copy of the file differs in one of these, whatever tool makes it.
        """
        path = self._folder / f"{secrets.token_hex(8)}.seal"
        _write(path, str(self._campaign))
        return Seal(self._stored_path, path.name, _stamp(path))

    def drop_all_but(self, seal: Seal) -> None:
        """Deletes the folder's seal files, except that of this seal."""
        for path in self._folder.glob("*.seal"):
            if path.name != seal.name:
                path.unlink(missing_ok=True)

    def may_send(self, seals: Sequence[Seal]) -> bool:
        """Whether this folder is the one copy of the campaign that may send to the instrument.

        It is if it has the unchanged file of the last of `seals`, and no other copy has taken over.
        """
        taken_with = _last_takeover(seals)[0]
        if taken_with and all(seal.name != taken_with for seal in seals):
            return False
        return _stamp(self._folder / seals[-1].name) == seals[-1].stamp

    def has_moved(self, seal: Seal) -> bool:
        """Whether the campaign's folder has another path than when the seal was made."""
        return seal.folder != self._stored_path

    def possible_senders(self, seals: Sequence[Seal]) -> list[Path]:
        """The folders from which a copy of the campaign may have sent samples, likeliest first."""
        places = [_last_takeover(seals)[1], _read(self._folder / seals[-1].name), seals[-1].folder]
        return [Path(place) for place in dict.fromkeys(places) if place]

    def hand_over(self, successor: Path) -> None:
        """Puts this folder on hold, by writing the path of `successor` into its seal files."""
        for path in self._folder.glob("*.seal"):
            _write(path, str(successor.resolve()))

    def announce_takeover(self, seals: Sequence[Seal]) -> None:
        """Writes to the user's state folder that this copy of the campaign now does the sending.

        That puts this user's other copies on hold, even those that were moved and cannot be found.
        """
        with suppress(OSError):  # A service's user may have no home.
            _write(_takeover_file(seals), f"{seals[-1].name}\n{self._campaign}")

    @property
    def _stored_path(self) -> str:
        """The campaign's path as text that SQLite can store."""
        return str(self._campaign).encode(errors="replace").decode()


def _takeover_file(seals: Sequence[Seal]) -> Path:
    """The path of the file that says which copy of a campaign last took over the sending.

    It is in the user's state folder, and is named after the first seal, which all copies share.
    """
    return user_state_path("alloyloop") / "takeovers" / Path(seals[0].name).stem


def _last_takeover(seals: Sequence[Seal]) -> tuple[str, str]:
    """(seal's name, folder) of the copy that last took over the sending, or two empty strings."""
    name, _, folder = _read(_takeover_file(seals)).partition("\n")
    return name, folder


def _read(path: Path) -> str:
    """The text of a file, or an empty string if it cannot be read."""
    try:
        return path.read_text("utf-8", "surrogateescape")
    except OSError:
        return ""


def _write(path: Path, text: str) -> None:
    write_atomically(path, text.encode(errors="surrogateescape"))


def _stamp(path: Path) -> str:
    """A file's inode and change time as text, or an empty string if it is missing."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_ino}-{status.st_ctime_ns}"
