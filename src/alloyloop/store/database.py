"""Opening, creating and copying the SQLite file."""

import filecmp
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache, partial
from itertools import count
from pathlib import Path, PurePath

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from alloyloop.domain.errors import Refusal
from alloyloop.permissions import give_permissions
from alloyloop.store.migrations import APPLICATION_ID, STEPS, migrate

BUSY_SECONDS = 300
OWNER_ONLY = 0o600


class Database:
    """A campaign's SQLite file.

    It keeps SQLite's rollback journal, not WAL, so that a copied folder is a whole campaign.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = _engine(path)

    @contextmanager
    def transaction(self, write: bool, foreign_keys: bool = True) -> Iterator[Connection]:
        """A connection in a transaction, which is committed if the block ends without an error.

        With `write`, the lock is taken before anything is read, or concurrent updates would be
        lost.
        """
        with self._explained(), self._engine.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA foreign_keys = {int(foreign_keys)}")
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection
            connection.commit()

    def create(self) -> None:
        """Creates an empty database in the newest format. The file is either whole or absent."""
        draft = Database(self.path.with_name(f".{self.path.name}.new"))
        draft.path.with_name(f"{draft.path.name}-journal").unlink(missing_ok=True)
        draft.path.write_bytes(b"")
        with draft.transaction(write=True) as connection:
            migrate(connection)
        draft.path.replace(self.path)

    def check(self) -> None:
        """Refuses a file that is not an intact campaign database, and upgrades an older format."""
        if not self.path.stat().st_size:
            raise self._unusable("is empty")
        with self.transaction(write=False) as connection:
            owner, version = (
                connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
                for name in ("application_id", "user_version")
            )
            if owner != APPLICATION_ID or not version:
                raise self._unusable("is not an alloyloop database")
            if version > len(STEPS):
                raise Refusal(
                    f"{self.path} has format {version}, which is newer than this alloyloop "
                    f"reads ({len(STEPS)}). It was left as it is. Upgrade alloyloop."
                )
            if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                raise self._unusable("is damaged")
        if version < len(STEPS):
            # Rebuilding a table with foreign keys on would delete the rows that refer to it.
            with self.transaction(write=True, foreign_keys=False) as connection:
                # Under the write lock, the copy is of exactly what is migrated.
                if connection.exec_driver_sql("PRAGMA user_version").scalar() == version:
                    self._keep_format(version)
                    migrate(connection)

    def copy_to(self, target: Path) -> None:
        """Writes a backup to `target`, safely while the campaign runs.

        Nobody who cannot read the database can read the copy, even while it is written.
        """
        draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            draft.unlink(missing_ok=True)
            draft.touch(OWNER_ONLY, exist_ok=False)
            with closing(_connect(self.path)) as source, closing(sqlite3.connect(draft)) as copy:
                source.backup(copy)
            give_permissions(draft, self.path.stat())
            draft.replace(target)
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", error)
            raise Refusal(
                f"{self.path} could not be copied to {target}: {cause}. "
                "Check the disk's free space and the folder's permissions."
            ) from None
        finally:
            with suppress(OSError):
                draft.unlink()

    def _keep_format(self, version: int) -> None:
        """Backs the database up before a migration, as `campaign.format-N.db`.

        If that name is taken, a number is added. An earlier backup is never replaced, since it may
        hold what a restore has lost.
        """
        stem, earlier = f"{self.path.stem}.format-{version}", None
        target, numbers = self.path.with_name(f"{stem}.db"), count(2)
        while os.path.lexists(target):
            earlier, target = target, self.path.with_name(f"{stem}.{next(numbers)}.db")
        self.copy_to(target)
        # A migration that fails at every tick must not fill the disk.
        with suppress(OSError):
            if earlier and not earlier.is_symlink() and filecmp.cmp(earlier, target, shallow=False):
                target.unlink()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turns SQLite's errors inside the block into refusals that say what to do."""
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            cause = getattr(error, "orig", error)
            # Python's own error for text that is not UTF-8 has no code.
            undecoded = sqlite3.SQLITE_CORRUPT if isinstance(cause, sqlite3.OperationalError) else 0
            code = getattr(cause, "sqlite_errorcode", undecoded) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise self._unusable(f"is damaged or not an alloyloop database ({cause})") from None
            if code == sqlite3.SQLITE_BUSY:
                raise Refusal(
                    f"{self.path} has been locked by another program for {BUSY_SECONDS} seconds. "
                    "Nothing recorded is lost. Close that program, and try again."
                ) from None
            if isinstance(cause, sqlite3.OperationalError):
                raise Refusal(
                    f"{self.path} could not be read or written: {cause}. Nothing recorded is "
                    "lost. Check the disk's free space and the folder's permissions."
                ) from None
            raise

    def _unusable(self, cause: str) -> Refusal:
        """The refusal for a database that cannot be used. `cause` is a phrase like "is empty"."""
        return Refusal(
            f"{self.path} {cause}. It was left as it is. Restore it from a backup, or move it "
            "away; `alloyloop resume` then replays what is missing."
        )


@lru_cache(maxsize=32)
def _engine(path: Path) -> Engine:
    """The cached engine for a file. It keeps its compiled statements, but no open connection."""
    return create_engine("sqlite://", creator=partial(_connect, path), poolclass=NullPool)


def _connect(path: Path) -> sqlite3.Connection:
    """A connection to an existing database, in which transactions must be begun explicitly."""
    address = f"{sqlite_uri(path.absolute())}?mode=rw"
    try:
        return sqlite3.connect(address, uri=True, timeout=BUSY_SECONDS, isolation_level=None)
    except sqlite3.Error as error:  # Nothing has been read yet, so this is no damage.
        raise Refusal(
            f"{path} could not be opened: {error}. Nothing recorded is lost. Check the "
            "path and the folder's permissions."
        ) from None


def sqlite_uri(path: PurePath) -> str:
    """The `file:` URI by which SQLite opens an absolute path, including a Windows UNC path.

    SQLite takes no host in a URI, so the server's name goes into the path.
    """
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file:", "file://", 1)
