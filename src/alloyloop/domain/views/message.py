"""What a call that changes a campaign returns: a text for people, with fields for scripts."""

from collections.abc import Iterable, Mapping
from typing import Self

from alloyloop.domain.record.states import EventKind


class Message(str):
    """What a call has recorded, as text, with the same facts as attributes.

    It is a string, so it prints, compares, copies and pickles as one.

    ```python
    message = campaign.tell([{"sample_id": "LF-001-01", "hardness": 4.1}])
    message.new_values  # 1
    message.missing  # {"LF-001-01": ["phase"]}
    ```
    """

    kind: EventKind
    """The kind of event that the call records."""
    event: int | None
    """The event's number in `history`. None if there was nothing new, so nothing was recorded."""
    sample_ids: list[str]
    """The ids of the samples that the call was about."""
    warnings: list[str]
    """What a person should check, such as implausible values. The text has each of them too."""
    file: str
    """The name of the file that was imported or withdrawn, as `withdraw_file` takes it."""
    new_values: int
    """How many new values `tell` or `import_file` recorded. It is 0 for other calls."""
    new_samples: int
    """How many samples `tell` or `import_file` added, with the points of libraries."""
    missing: dict[str, list[str]]
    """After `tell` or `import_file`, the results that each of `sample_ids` still lacks.

    A sample that awaits nothing is left out.
    """

    def __new__(
        cls,
        text: str,
        *,
        kind: EventKind = EventKind.NOTED,
        event: int | None = None,
        sample_ids: Iterable[str] = (),
        warnings: Iterable[str] = (),
        file: str = "",
        new_values: int = 0,
        new_samples: int = 0,
        missing: Mapping[str, list[str]] | None = None,
    ) -> Self:
        # pickle and copy call this with the text alone, and then restore the attributes.
        message = super().__new__(cls, text)
        message.kind, message.event, message.file = kind, event, file
        message.sample_ids, message.warnings = list(sample_ids), list(warnings)
        message.new_values, message.new_samples = new_values, new_samples
        message.missing = dict(missing or {})
        return message


class SampleMessage(Message):
    """The `Message` of `add` and `remake`, whose `sample_ids` are those of the new samples."""

    @property
    def sample_id(self) -> str:
        """The id of the first new sample."""
        return self.sample_ids[0]
