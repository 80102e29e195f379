"""Results that a file gives as keys and values, one to a line."""

import re
from itertools import pairwise

from alloyloop.adapters.instruments.blocks import Blocks, blocks_of
from alloyloop.adapters.instruments.protocol import RawFile, Reading
from alloyloop.adapters.instruments.results import MachineReport, entries_of
from alloyloop.adapters.tables.infer import USUAL_HEADERS
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.mechanical import says_compression
from alloyloop.domain.spec.campaign import Spec


def read(file: RawFile) -> Reading | None:
    """The results that a test report gives as keys and values, or None if it gives none."""
    blocks, wanted = blocks_of(file), file.spec.measured.values()
    if not any(map(MachineReport(file, blocks, blocks.entries).stated, wanted)):
        return None
    if _has_a_result_table(blocks, file.spec):
        return None
    blocks = blocks_of(file, whole=True)
    report = MachineReport(file, blocks, entries_of(blocks))
    report.is_compression = says_compression(*report.labels())
    return report.reading("test report")


def _has_a_result_table(blocks: Blocks, spec: Spec) -> bool:
    """Whether the file has the header row of an ordinary table of results.

    The reader of ordinary result files reads such a table, and takes the lines above it for
    remarks.
    """
    results = {
        parse_header(title).key for measured in spec.measured.values() for title in measured.titles
    }
    labels = [title for titles in USUAL_HEADERS.values() for title in titles]
    labels += filter(None, [spec.columns.id, spec.columns.phase, "formula", "melt_id"])
    known = results | {parse_header(title).key for title in labels}
    for titles, below in pairwise(blocks.rows):
        keys = [parse_header(title).key for title in titles]
        is_text = all(blocks.reader.value(title) is None for title in titles)
        is_text = is_text and not any(title.endswith((":", "=")) for title in titles)
        if is_text and len(known.intersection(keys)) > 1:
            return True
        for column, (key, cell) in enumerate(zip(keys, below, strict=False)):
            is_title = column > 0 or (is_text and not re.search("[:=]", titles[0]))
            if is_title and key in results and blocks.reader.value(cell) is not None:
                return True
    return False
