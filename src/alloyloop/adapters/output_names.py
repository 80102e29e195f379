"""Safe names for output files, and checks that a name's extension fits what is written."""

import re
import unicodedata
from pathlib import Path

from alloyloop.domain.errors import Refusal

_DOCUMENT_ENDINGS = {
    *(".csv", ".tsv", ".txt", ".json", ".xml", ".toml", ".xls", ".xlsx", ".ods"),
    *(".htm", ".html", ".md", ".pdf", ".doc", ".docx", ".pptx", ".png", ".jpg", ".jpeg", ".svg"),
    *(".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".eln", ".sql"),
}
_LONGEST_NAME = 60


def safe_name(text: str) -> str:
    """The text as a file name of ASCII letters, digits and `._-`. A long one keeps its two ends."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    if len(plain) > _LONGEST_NAME:
        plain = f"{plain[: _LONGEST_NAME - 15]}-{plain[-14:]}"
    words = re.sub(r"[^A-Za-z\d._]+", "-", plain, flags=re.ASCII)
    return re.sub(r"[.-]*\.[.-]*", ".", words).strip("-").rstrip(".").removeprefix(".") or "file"


def check_output_file(path: Path, what: str, *endings: str) -> None:
    """Refuses a folder, and a name that has none of the `endings`.

    `what` begins the sentence, like "A report". An empty ending allows a name without one.
    """
    *others, last = named = [ending for ending in endings if ending]
    if path.is_dir():
        example = path / f"{what.split()[-1]}{named[0]}"
        raise Refusal(f"{path} is a folder. Name a file, such as {example}.")
    if path.suffix.lower() not in endings:
        formats = f"{', '.join(others)} or {last}" if others else last
        raise Refusal(
            f"{what} is written as a {formats} file, so it cannot be {path}. "
            f"Use a name such as {path.with_suffix(named[0])}."
        )


def check_output_folder(path: Path) -> None:
    """Refuses a path that is a file, or a new folder whose name has a document's extension."""
    if path.is_dir():
        return
    if path.exists():
        raise Refusal(f"{path} is a file, and this command writes a folder. Name a folder.")
    check_not_named_as_document(path, "a folder")


def check_not_named_as_document(path: Path, what: str) -> None:
    """Refuses a path with a document's or archive's extension. `what` says what is written."""
    if path.suffix.lower() in _DOCUMENT_ENDINGS:
        raise Refusal(
            f"This command writes {what}, and {path} is the name of a {path.suffix} file. "
            f"Use a name such as {path.with_suffix('')}."
        )
