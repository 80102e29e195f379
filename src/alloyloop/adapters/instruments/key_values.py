"""Results that a file gives as keys and values, one to a line."""

from itertools import pairwise

from alloyloop.adapters.instruments.blocks import blocks_of
from alloyloop.adapters.instruments.protocol import RawFile, Reading
from alloyloop.adapters.instruments.results import Report, entries_of
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.mechanical import says_compression


def read(file: RawFile) -> Reading | None:
    blocks, wanted = blocks_of(file), file.spec.measured.values()
    if not any(map(Report(file, blocks, blocks.entries).stated, wanted)):
        return None
    # A property's header over a value belongs to a table, which the common schema reads.
    keys = {parse_header(title).key for one in wanted for title in one.titles}
    for titles, below in pairwise(blocks.rows):
        for title, cell in list(zip(titles, below, strict=False))[1:]:
            if parse_header(title).key in keys and blocks.reader.value(cell) is not None:
                return None
    blocks = blocks_of(file, whole=True)
    report = Report(file, blocks, entries_of(blocks))
    report.is_compression = says_compression(*report.labels())
    return report.reading("test report")
