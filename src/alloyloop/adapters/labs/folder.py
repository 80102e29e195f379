"""A lab of people: sheets go to the outbox, and results come back through the inbox."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from alloyloop.adapters.labs.protocol import Outcome
from alloyloop.adapters.labs.settings import NoSettings, lab_settings
from alloyloop.adapters.tables.write import write_table
from alloyloop.domain.facts import Sample
from alloyloop.domain.sheet import batch_sheet
from alloyloop.domain.spec import Spec


class FolderLab:
    def __init__(self, spec: Spec, folder: Path) -> None:
        lab_settings(NoSettings, spec)
        self._spec, self._outbox = spec, folder / spec.lab.outbox
        self._inbox = folder / spec.lab.inbox

    def prepare(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        """The handle is the sheet's name. Latecomers to a batch get a sheet of their own."""
        stem, ending = f"batch-{samples[0].batch:03}", self._spec.sheet.format
        names = (f"{stem}{f'-{n}' if n > 1 else ''}.{ending}" for n in count(1))
        name = next(name for name in names if not (self._outbox / name).exists())
        return {sample.id: name for sample in samples}

    def start(self, handle: str, samples: Sequence[Sample]) -> None:
        path = self._outbox / handle
        if not path.exists():
            write_table(path, *batch_sheet(self._spec, samples))

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        return []

    def has_lost(self, handle: str) -> bool:
        """A sheet that was moved to the inbox is not lost."""
        return not any((place / handle).exists() for place in (self._outbox, self._inbox))
