"""Writing an RO-Crate 1.2 in the ELN Consortium's format.

It is a ZIP file with one folder, which has a folder for each entry of a notebook. See
github.com/TheELNConsortium/TheELNFileFormat.

The layout follows the source of eLabFTW's importer. By default that takes at most 10,000 files and
folders, 1 GB in all and 32 MB of metadata. Its administrator can raise these limits.
"""

import json
import mimetypes
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from alloyloop.adapters.files import atomic_file
from alloyloop.adapters.output_names import safe_name

Node = dict[str, Any]
_METADATA = "ro-crate-metadata.json"
_SPECIFICATION = "https://w3id.org/ro/crate/1.2"
"""The RO-Crate version. That of 1.1 lacks `sha256`, without which eLabFTW takes no file."""
_PROFILES = {
    _SPECIFICATION: "RO-Crate 1.2 Specification",
    "https://purl.archive.org/purl/elnconsortium/eln-spec/1.2+20260923": (
        "ELN-File Format 1.2+20260923 Specification"
    ),
}
_ELABFTW_LAYOUT = "103"
"""The least `version` of the root for which eLabFTW follows the links to an entry's values."""
_COMPRESSED = re.compile(r"\.(png|jpe?g|gif|webp|mp4|zip|gz|xlsx|ods|docx|pdf|rasx|brml)$", re.I)
_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".toml": "application/toml",
    ".jsonl": "application/jsonl",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class EntryField(NamedTuple):
    """One field of a notebook entry. A bound is given as text, like `>1000`."""

    name: str
    value: float | str
    unit: str = ""
    method: str = ""


class Crate:
    """An `.eln` archive that is being written: files at once, and their metadata at the end."""

    def __init__(self, archive: ZipFile, root: str) -> None:
        self._archive, self._root, self._time = archive, root, time.localtime()[:6]
        self._nodes: list[Node] = []
        self._entries: list[Node] = []
        self._people: dict[str, Node] = {}

    def add_file(
        self, path: str, chunks: Iterable[bytes], description: str, name: str = ""
    ) -> Node:
        """Writes a file into the archive, and returns a link to it.

        `path` must be made of safe names. `name` is what a notebook calls the file.
        """
        size, digest = self._write(path, chunks)
        file = PurePosixPath(path)
        return self._add(
            f"./{path}",
            "File",
            name=re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.', "_", name) or file.name,
            description=description,
            encodingFormat=_TYPES.get(file.suffix.lower(), "application/octet-stream"),
            contentSize=str(size),
            sha256=digest,
        )

    def add_entry(
        self, folder: str, html: str, values: Sequence[EntryField] = (), **about: Any
    ) -> None:
        """Adds a notebook entry, with its folder, its `html` and its fields, to the archive.

        `about` has further schema.org properties of the entry.
        """
        self._archive.mkdir(f"{self._root}/{folder}", 0o755)
        measured = [self._value(f"#{folder}-value-{n}", value) for n, value in enumerate(values, 1)]
        if values:
            measured.insert(0, self._extra_fields(f"#{folder}-fields", values))
        about |= {"text": html, "encodingFormat": "text/html", "variableMeasured": measured}
        self._entries.append(self._add(entry_link(folder)["@id"], "Dataset", **about))

    def person(self, name: str) -> Node:
        """A JSON-LD reference to the `Person` node of this name, which is added on first use."""
        if name not in self._people:
            self._people[name] = self._add(f"#person-{len(self._people) + 1}", "Person", name=name)
        return self._people[name]

    def comment(self, text: str, author: str, at: str) -> Node:
        """Adds a `Comment` node with plain text, and returns a JSON-LD reference to it."""
        about = {"text": text, "author": self.person(author), "dateCreated": at}
        key = f"#comment-{len(self._nodes)}"
        return self._add(key, "Comment", name="Note", encodingFormat="text/plain", **about)

    def describe(self, about: Mapping[str, str]) -> None:
        """Writes the metadata file. `about` has the terms of schema.org for the whole archive."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        # Without `areaServed`, eLabFTW takes it for an old file of its own, and unescapes the text.
        publisher = self._add("#alloyloop", "Organization", name="alloyloop", areaServed="World")
        descriptor = {
            "@id": _METADATA,
            "@type": "CreativeWork",
            "about": {"@id": "./"},
            "conformsTo": {"@id": _SPECIFICATION},
            "version": "1.0",
            "dateCreated": now,
            "sdPublisher": publisher,
        }
        kinds = ["CreativeWork", "Profile"]
        root: Node = {"@id": "./", "@type": "Dataset", **about, "datePublished": now}
        root |= {"version": _ELABFTW_LAYOUT, "hasPart": self._entries}
        root["conformsTo"] = [self._add(key, kinds, name=name) for key, name in _PROFILES.items()]
        nodes = ",\n".join(map(json.dumps, [descriptor, root, *self._nodes]))
        document = f'{{"@context": "{_SPECIFICATION}/context", "@graph": [\n{nodes}\n]}}\n'
        self._write(_METADATA, [document.encode()])

    def _value(self, key: str, field: EntryField) -> Node:
        """Adds a `PropertyValue` node for one field, and returns a link to it."""
        about = {"value": field.value, "unitText": field.unit, "measurementTechnique": field.method}
        return self._add(key, "PropertyValue", name=field.name, propertyID=field.name, **about)

    def _extra_fields(self, key: str, values: Sequence[EntryField]) -> Node:
        """Adds a node from which eLabFTW makes its own fields, and returns a link to it."""
        fields: dict[str, Node] = {}
        for position, (name, value, unit, _) in enumerate(values):
            field: Node = {"type": "text", "value": f"{value} {unit}".strip()}
            if not isinstance(value, str):
                field = {"type": "number", "value": str(value)}
                field |= {"unit": unit, "units": [unit]} if unit else {}
            fields[name] = field | {"position": position}
        name, text = "elabftw_metadata", json.dumps({"extra_fields": fields})
        return self._add(key, "PropertyValue", name=name, propertyID=name, value=text)

    def _add(self, key: str, kind: str | list[str], **about: Any) -> Node:
        """Adds a metadata node with the id `key`, and returns a JSON-LD reference to it.

        Empty values in `about` are left out.
        """
        filled = {term: value for term, value in about.items() if value not in ("", [], None)}
        self._nodes.append({"@id": key, "@type": kind, **filled})
        return {"@id": key}

    def _write(self, path: str, chunks: Iterable[bytes]) -> tuple[int, str]:
        """Writes one member of the archive, and returns its size in bytes and its SHA-256."""
        member, digest = ZipInfo(f"{self._root}/{path}", self._time), sha256()
        member.compress_type = ZIP_STORED if _COMPRESSED.search(path) else ZIP_DEFLATED
        member.external_attr = 0o100644 << 16
        with self._archive.open(member, "w") as file:
            for chunk in chunks:
                file.write(chunk)
                digest.update(chunk)
        return member.file_size, digest.hexdigest()


def entry_link(folder: str) -> Node:
    """The JSON-LD reference, `{"@id": ...}`, to the notebook entry in this folder."""
    return {"@id": f"./{folder}/"}


def kept_name(name: str, digest: str) -> str:
    """A safe name for a lab's file in the archive: the start of its hash, and then its name.

    The hash keeps files of the same name apart.
    """
    # Checkers take any file whose name ends like the metadata's for the metadata.
    return safe_name(f"{digest[:12]}-{name}").replace("ro-crate", "ro_crate")


@contextmanager
def new_crate(path: Path, **about: str) -> Iterator[Crate]:
    """A crate to fill, which is written to `path` only if the block ends without an error."""
    with atomic_file(path) as file, ZipFile(file, "w") as archive:
        archive.mkdir(root := safe_name(path.stem), 0o755)
        yield (crate := Crate(archive, root))
        crate.describe(about)
