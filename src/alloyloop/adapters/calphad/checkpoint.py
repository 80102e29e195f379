"""What has been calculated for a pool, kept in a hidden folder beside it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from alloyloop.adapters.files import write_atomically
from alloyloop.domain.errors import Refusal


class Checkpoint:
    """The saved results of CALPHAD runs for one pool file, from which a later run resumes."""

    def __init__(self, pool: Path) -> None:
        self._pool, self._folder = pool, pool.with_name(f".{pool.name}.calphad")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the pool's lock for the block. Refuses if another run has it."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._folder / "lock").acquire(timeout=0)
        except Timeout:
            raise Refusal(f"Another calphad run is working on {self._pool}.") from None
        with lock:
            yield

    def points(self, conditions: object) -> dict[str, Any]:
        """The calculated results, by alloy, that `keep` saved under exactly these `conditions`."""
        saved: dict[str, Any] = {}
        with suppress(FileNotFoundError):
            for line in self._journal(conditions).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A kill can leave half a line.
                    saved |= json.loads(line)
        return saved

    def keep(self, conditions: object, points: Mapping[str, Any]) -> None:
        """Saves results, by alloy, under `conditions`, which may be any JSON value."""
        if points:
            with self._journal(conditions).open("a", encoding="utf-8") as journal:
                journal.write(f"\n{json.dumps(points)}")

    def check_pool_is_ours(self) -> None:
        """Refuses unless the pool file is absent, or exactly as an earlier run left it."""
        stamp = self._folder / "written"
        if self._pool.exists() and not (
            stamp.exists() and stamp.read_text("utf-8") == self._digest()
        ):
            raise Refusal(
                f"{self._pool} exists, and calphad did not write it as it now is. "
                "Choose another --output, or replace it with --overwrite."
            )

    def claim_pool(self) -> None:
        """Saves the hash of the pool file, so that a later run may replace it if it is unedited."""
        write_atomically(self._folder / "written", self._digest().encode())

    def _digest(self) -> str:
        """The SHA-256 of the pool file."""
        return sha256(self._pool.read_bytes()).hexdigest()

    def _journal(self, conditions: object) -> Path:
        """The file of JSON lines that holds the results for these conditions."""
        return self._folder / f"{sha256(json.dumps(conditions).encode()).hexdigest()[:20]}.jsonl"
