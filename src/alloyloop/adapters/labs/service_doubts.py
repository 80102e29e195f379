"""Notes on the submissions that are in doubt, kept in the campaign's `.refused/`.

They keep the service's reply from tick to tick, and hold back further samples while one submission
after another goes wrong. Losing them is safe, since they never cause a second submission.
"""

import hashlib
import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from alloyloop.adapters.files import write_atomically
from alloyloop.adapters.labs.quotes import with_quote, without_figures
from alloyloop.adapters.labs.service_settings import ServiceSettings
from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import counted, listed

_IN_A_ROW = 2
"""How many doubts in a row start a pause. A single one may be bad luck."""
_LONGEST_HOURS = 24


class SubmissionDoubt(NamedTuple):
    """A submission that may not have arrived, or whose reply contradicted the order."""

    cause: str
    quote: str
    """The reason that the service gave, as a short quote."""
    receipt: tuple[int, Any] | None = None
    """The status and body of a 2xx reply, kept because an edited spec may understand it."""
    at: float = 0
    """The Unix time of the submission."""
    holds: str = ""
    """The hash of the settings under which the doubt delays other samples, or "" if it does not."""


class SubmissionDoubts:
    """A campaign's submissions that are in doubt, by `Requests.key`, saved at each change."""

    def __init__(self, folder: Path, settings: ServiceSettings) -> None:
        self._path = folder / ".refused" / "doubts.json"
        self._settings = hashlib.sha256(settings.model_dump_json().encode()).hexdigest()[:16]
        self.by_key: dict[str, SubmissionDoubt] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            noted = json.loads(self._path.read_bytes())
            self.by_key = {key: SubmissionDoubt(*doubt) for key, doubt in noted.items()}

    @property
    def in_a_row(self) -> dict[str, SubmissionDoubt]:
        """The uncertain submissions since the last success or edit of [lab], by key.

        Only these delay other samples.
        """
        return {key: doubt for key, doubt in self.by_key.items() if doubt.holds == self._settings}

    def add(self, key: str, doubt: SubmissionDoubt) -> None:
        """Saves an uncertain submission with the current time, and counts it in `in_a_row`."""
        self._save(self.by_key | {key: doubt._replace(at=time.time(), holds=self._settings)})

    def remove(self, key: str) -> None:
        """Deletes the note that the submission with this key is uncertain, if there is one."""
        self._save({other: doubt for other, doubt in self.by_key.items() if other != key})

    def release(self, keys: Iterable[str]) -> None:
        """Takes these submissions out of `in_a_row`, so that they delay no other sample.

        Their notes are kept.
        """
        if held := self.in_a_row:
            released = {key: held[key]._replace(holds="") for key in keys if key in held}
            self._save(self.by_key | released)

    def check_may_submit(self) -> None:
        """Refuses during the pause that follows two or more uncertain submissions in a row.

        The pause is an hour after two, and doubles with each further one, up to a day.
        """
        if len(held := self.in_a_row) < _IN_A_ROW:
            return
        last = max(held.values(), key=lambda doubt: doubt.at)
        hours = min(2 ** (len(held) - _IN_A_ROW), _LONGEST_HOURS)
        if abs(time.time() - last.at) < 3600 * hours:
            message = (
                f"The submissions of {listed(held)} went wrong in a row, so the rest wait for "
                f"{counted(hours, 'hour')}. To go on sooner, fix [lab], or use `remake` or "
                f"`cancel` on those samples. {last.cause}."
            )
            raise Refusal(with_quote(message, without_figures(last.quote)))

    def _save(self, by_key: dict[str, SubmissionDoubt]) -> None:
        """Replaces the doubts in memory and on disk, if they have changed."""
        if by_key != self.by_key:
            self._path.parent.mkdir(exist_ok=True)
            write_atomically(self._path, json.dumps(by_key).encode())
            self.by_key = by_key
