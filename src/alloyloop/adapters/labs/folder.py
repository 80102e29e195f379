"""A lab of people: sheets go to the outbox, and results come back through the inbox."""

from collections.abc import Mapping, Sequence
from itertools import chain, count
from pathlib import Path

from alloyloop.adapters.inbox import may_create
from alloyloop.adapters.labs.protocol import Outcome, Specimen
from alloyloop.adapters.labs.settings import NoSettings, lab_settings
from alloyloop.adapters.tables.batch_workbook import write_batch_sheet
from alloyloop.adapters.tables.write import write_table
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.melt_lists import melt_lists
from alloyloop.domain.views.sheet import order_sheet


class FolderLab:
    """A lab that is run by people, who get each batch as a sheet in the outbox."""

    def __init__(self, spec: Spec, folder: Path) -> None:
        lab_settings(NoSettings, spec)
        self._spec, self._outbox = spec, folder / spec.lab.outbox
        self._folder = folder

    def prepare(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        """Maps each sample's id to the file name of one new sheet, which is its handle.

        Samples that join a batch later get a numbered sheet of their own.
        """
        self._check_outbox()
        title = samples[0].test if isinstance(samples[0], Specimen) else "batch"
        stem, ending = f"{title}-{samples[0].batch:03}", self._spec.sheet.format
        names = chain([f"{stem}.{ending}"], (f"{stem}-{n}.{ending}" for n in count(2)))
        name = next(name for name in names if not (self._outbox / name).exists())
        return {sample.id: name for sample in samples}

    def start(self, handle: str, samples: Sequence[Sample]) -> None:
        """Writes the samples' sheet and any melt lists to the outbox, unless the sheet exists."""
        self._check_outbox()
        path = self._outbox / handle
        if path.exists():
            return
        if lab_ids := [sample.lab_id for sample in samples if isinstance(sample, Specimen)]:
            write_table(path, *order_sheet(self._spec, samples, lab_ids))
            return
        # The sheet is written last, since it shows that all of this was done.
        if path.suffix == ".csv":
            for title, listing in melt_lists(self._spec, samples).items():
                write_table(self._outbox / handle.replace("batch", title, 1), *listing)
        write_batch_sheet(path, self._spec, samples)

    def never_got(self, handle: str, sample: Sample) -> bool:
        """Whether a prepared sample's sheet was never written."""
        return self._outbox.is_dir() and not (self._outbox / handle).exists()

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        """Returns no outcomes, since the results come through the inbox."""
        return []

    def _check_outbox(self) -> None:
        """Refuses if the outbox is missing and may not be created, as on an unmounted share."""
        if not (self._outbox.is_dir() or may_create(self._folder, self._spec.lab.outbox)):
            raise Refusal(
                f"The outbox folder {self._spec.lab.outbox} is missing, so no sheet can go out. "
                "If it is on a share, mount that; otherwise create it."
            )
