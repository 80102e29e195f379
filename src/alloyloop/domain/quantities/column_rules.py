"""Remedies that ask for a key which says how a table is written, such as `unit` or `decimal`."""

from dataclasses import dataclass, field

from alloyloop.advice import Command, Remedy


@dataclass(frozen=True)
class ColumnRule(Remedy):
    """The advice to set one key of [columns], such as `sheet`, in the spec.

    The reader of a table does not know whose table it is. A caller whose table is described in
    another part of the spec replaces `location`.
    """

    text: str = field(init=False)
    command: Command | None = field(default=None, init=False)
    lead: str
    """The words with which the sentence starts, like "Name one"."""
    key: str
    value: str
    """The key's value in TOML, with any alternatives after it."""
    location: str = "under [columns]"
    """The words that say where in the spec the key goes."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", f"{self.lead} {self.location}: {self.key} = {self.value}.")
