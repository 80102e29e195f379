"""Files that are about one sample. Each is attached to it, and gives a plain table of any results.

That table is what the record stores and reads, by the rules for every result file.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import PurePosixPath

from alloyloop.adapters.files import MAX_BYTES, NotATable
from alloyloop.adapters.inbox import is_document
from alloyloop.adapters.instruments import UNREAD, RawFile, Reading, read_raw
from alloyloop.adapters.tables.campaign_tables import rules_digest
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.in_memory import as_bytes
from alloyloop.adapters.tables.infer import id_columns
from alloyloop.adapters.tables.one_sample import Outline, with_ids, with_subject
from alloyloop.advice import ANY_FOLDER, Command, Place, Remedy
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Measurement
from alloyloop.domain.record.ids import id_parts
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.results.subjects import Subjects
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import listed
from alloyloop.domain.views.sheet import MELT_ID

_MANY_BYTES, _MANY_ROWS = 1000, 3
"""The size, or the rows of results, from which two equal files must be copies of one."""
_REFERENCE = re.compile(
    r"(?i)(?<![a-z])(ref(eren[cz]\w*)?|[ck]alib\w*|standard|[cs]rm|(test|check) ?block|fused"
    r"|\w*vergleichsplatte)(?![a-z])"
)
_NAME_IT = "Put the sample's id in the file's name or folder, or use `import` with --sample."


@dataclass(frozen=True)
class SampleFile:
    """A file that is about particular samples, such as an instrument's export or a micrograph."""

    subjects: Sequence[str]
    """The ids of the samples or melts that it is about."""
    kind: str = UNREAD
    table: bytes | None = None
    """Its results as a CSV file. None if it gives no value."""
    methods: Mapping[str, str] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    specimen: str = ""
    """The name of the specimen that its results are recorded under."""
    unfinished: list[Measurement] = field(default_factory=list)
    """The values that it gave while it was still being written."""


def reading_rules(spec: Spec) -> str:
    """A digest that changes when the spec would read something else from an instrument's file."""
    stated = [(measured.unit, measured.quantity) for measured in spec.measured.values()]
    rules = rules_digest(spec), stated, spec.tensile, spec.space.elements
    return sha256(repr(rules).encode()).hexdigest()[:16]


class SampleFiles:
    """Tells which files are about one sample, on a ledger that may grow."""

    def __init__(self, spec: Spec, ledger: Ledger, foreign: Collection[str] = ()) -> None:
        self._spec, self._ledger, self._subjects = spec, ledger, Subjects(spec, ledger, foreign)

    def of(
        self, name: str, content: bytes, place: str, sample: str, tables: Callable[[], list[Table]]
    ) -> SampleFile | None:
        """The file as a `SampleFile`, or None if it is a table whose rows name their own samples.

        `place` is its path, and `sample` the sample that a person says it is about. `tables` is a
        function that parses it as plain tables.
        """
        file = self._of(name, content, place, sample, tables)
        return file and replace(file, unfinished=self._unfinished(file, name, content))

    def _unfinished(self, file: SampleFile, name: str, content: bytes) -> list[Measurement]:
        """The values recorded from this file while it was still being written.

        They are from earlier files of this name whose bytes are the start of `content`.
        """
        records = [self._ledger.records.get(subject) for subject in file.subjects]
        records += [item for melt in file.subjects for item in self._ledger.coupons_of(melt)]
        pieces = {record.id: record for record in records if record}.values()
        given = [
            m for item in pieces for same in item.values.values() for m in same if m.source == name
        ]
        if not given:
            return []
        starts = {
            item.event
            for item in self._ledger.every_attachment()
            if item.name == name and item.size < len(content)
            if sha256(content[: item.size]).hexdigest() == item.digest
        }
        return [value for value in given if value.event in starts]

    def _of(
        self, name: str, content: bytes, place: str, sample: str, tables: Callable[[], list[Table]]
    ) -> SampleFile | None:
        """The file as a `SampleFile` without its unfinished values, or None for a plain table."""
        outer = [self._require(sample)] if sample else self._subjects.in_path(place)
        file = RawFile(name, content, self._spec, bool(outer))
        if reading := read_raw(file):
            return self._of_reading(file, reading, outer, place)
        try:
            if is_document(name) or len(content) > MAX_BYTES:
                raise NotATable(
                    "it is no table of results. To keep it, use `attach`.", place=Place(name)
                )
            sheets = tables()
        except Refusal as refusal:
            if len(outer) != 1:
                raise
            if isinstance(refusal, NotATable):
                return SampleFile(outer)
            cause = refusal.without_place(Place(name)).first_line
            return SampleFile(outer, remarks=[f"It is not read as a table: {cause}"])
        return self._of_tables(file, sheets, outer, place)

    def _require(self, sample: str) -> str:
        """The id of the sample or melt with this name. Refuses an unknown name."""
        is_melt = not self._ledger.named(sample) and self._ledger.melt_named(sample)
        return is_melt or self._ledger.require(sample).id

    def _of_reading(
        self, file: RawFile, reading: Reading, outer: list[str], place: str
    ) -> SampleFile | None:
        """The `SampleFile` for an instrument's file, from the `reading` that its parser gave.

        `outer` has the ids of the samples that its path or a person names. If no sample is named,
        the file is refused; but the result is None if the reading's kind is `UNREAD`.
        """
        outlines = [Outline.of(reading.table, self._spec)] if reading.table else []
        labels = {name for outline in outlines for name in outline.names() if name}
        ids = {name: self._held_by(name) for name in labels}
        inside = self._subjects.distinct(sorted(filter(None, ids.values())))
        # Beside one of our samples, an export may have another job's, or a reference block.
        if len(inside) > 1 or (inside and not all(ids.values()) and {*outer} <= {*inside}):
            return self._of_several(reading, outlines[0], ids, inside, place)
        named = [*outer, *inside, *self._subjects.in_names(reading.names)]
        # A header block has names of machines and people too, so only our own ids overrule.
        in_header = self._subjects.in_texts(reading.header)
        others = [name for name in in_header if not named or id_parts(name)]
        if not (subject := self._only(file, [*named, *others])):
            if reading.kind == UNREAD:
                return None
            raise NotATable(
                f"this {reading.kind} names no sample of the campaign. {_NAME_IT}",
                place=Place(file.name),
            )
        sample_file = SampleFile([subject], reading.kind, None, reading.methods, reading.remarks)
        record = self._ledger.records.get(subject) or next(
            iter(self._ledger.coupons_of(subject)), None
        )
        if record and reading.doubt and (doubt := reading.doubt(record.sample.composition)):
            return replace(sample_file, remarks=[*reading.remarks, doubt])
        return self._with_table(
            sample_file, file, [outline for outline in outlines if outline.has_results], place
        )

    def _held_by(self, name: str) -> str:
        """The id of the sample that a row label like `B7 spot 2` mentions.

        It is empty if the label mentions none, or several.
        """
        held = [known] if (known := self._subjects.named(name)) else self._subjects.in_texts([name])
        return held[0] if len(held) == 1 else ""

    def _of_several(
        self,
        reading: Reading,
        outline: Outline,
        ids: Mapping[str, str],
        inside: list[str],
        place: str,
    ) -> SampleFile:
        """The `SampleFile` for an instrument's export whose rows name several samples.

        `ids` has the sample for each row's label. Rows of unknown samples are left out.
        """
        table = as_bytes(with_ids(outline, ids, _specimen(place)), self._spec.columns.decimal)
        remarks = [*reading.remarks]
        if unknown := {name or "no name" for name in outline.names() if not ids.get(name)}:
            remarks.append(_left_out(unknown))
        return SampleFile(inside, reading.kind, table, reading.methods, remarks)

    def _of_tables(
        self, file: RawFile, tables: list[Table], outer: list[str], place: str
    ) -> SampleFile | None:
        """The `SampleFile` for plain tables about one sample. None if their rows name their own."""
        if not (outer or any(map(self._may_need_a_subject, tables))):
            return None
        outlines = [Outline.of(table, self._spec) for table in tables]
        if any(outline.gives_targets for outline in outlines):
            return None
        inside = self._known(name for outline in outlines for name in outline.names())
        if len(inside) > 1 or (inside and len(outer) > 1):
            return None
        titled = [] if inside or outer else self._subjects.in_texts(t.remarks for t in tables)
        if not (outer or inside or len(titled) == 1):
            return None
        subject = self._only(file, [*outer, *inside, *titled])
        results = [outline for outline in outlines if outline.has_results]
        if inside and all(
            outline.has_ids and all(outline.names()) for outline in results or outlines
        ):
            return None
        if not outer and inside and not all(map(self._names_one_sample, results)):
            return None
        remarks = [] if results else ["No column of it holds a result that the campaign wants."]
        return self._with_table(
            SampleFile([subject], "table", remarks=remarks), file, results, place
        )

    def _may_need_a_subject(self, table: Table) -> bool:
        """Whether a table could be about one sample, by a quick look at its columns of ids."""
        columns = id_columns(table, self._spec.columns)
        names = [{*table.column(column)} - {""} for column in columns]
        return not names or min(map(len, names)) <= 1 or bool(table.remarks)

    def _names_one_sample(self, outline: Outline) -> bool:
        """Whether the table's first row has a sample name, and all others have the same or none."""
        first, *others = outline.names()
        return bool(first) and {*others} <= {"", first}

    def _known(self, names: Iterable[str]) -> list[str]:
        """The ids of the samples and melts that have exactly these names."""
        ids = (self._subjects.named(name) for name in dict.fromkeys(names) if name)
        return self._subjects.distinct(filter(None, ids))

    def _only(self, file: RawFile, ids: list[str]) -> str:
        """The one distinct id in `ids`, or "" if there is none. Refuses a file with several."""
        if len(ids := self._subjects.distinct(ids)) > 1:
            names = (r.short_name if (r := self._ledger.records.get(n)) else n for n in ids)
            raise Refusal(
                f"it names more than one sample ({listed(names)}), in its name, its folder or its "
                "content.",
                Remedy("Fix the name that is wrong."),
                place=Place(file.name),
            )
        return ids[0] if ids else ""

    def _with_table(
        self, sample_file: SampleFile, file: RawFile, outlines: list[Outline], place: str
    ) -> SampleFile:
        """The `SampleFile` with the results in `outlines` as its table.

        It refuses a copy of a file that gave results for another sample.
        """
        if not outlines:
            return sample_file
        if others := _other_specimens(outlines):
            outlines = [outline.without(others) for outline in outlines]
            sample_file = replace(sample_file, remarks=[*sample_file.remarks, _left_out(others)])
        rows = sum(len(outline.table.rows) for outline in outlines)
        # A copy of a file is the same specimen, whatever it is called.
        subject, specimen = sample_file.subjects[0], _specimen(place)
        pieces = {subject, *(record.id for record in self._ledger.coupons_of(subject))}
        for earlier in self._ledger.attached_with(sha256(file.content).hexdigest()):
            if earlier.sample in pieces and earlier.specimen:
                specimen = earlier.specimen
            elif earlier.specimen and (earlier.size >= _MANY_BYTES or rows >= _MANY_ROWS):
                withdraw = Command("correct", ANY_FOLDER, withdraw_file=earlier.name, reason=...)
                raise Refusal(
                    f"it is a copy of {earlier.name}, which gave results for {earlier.sample}.",
                    Remedy("If that name was wrong, first withdraw that file", withdraw),
                    place=Place(file.name),
                )
        is_melt = subject in self._ledger.melts and subject not in self._ledger.records
        table = with_subject(outlines, MELT_ID if is_melt else "sample_id", subject, specimen)
        return replace(
            sample_file, table=as_bytes(table, self._spec.columns.decimal), specimen=specimen
        )


def _specimen(place: str) -> str:
    """The name of a file's specimen: its path without the ending. So two files give replicates."""
    return str(PurePosixPath(place).with_suffix(""))


def _other_specimens(outlines: Sequence[Outline]) -> set[str]:
    """The row labels that mark reference or calibration blocks. Empty if every label does."""
    names = {name for outline in outlines for name in outline.names()}
    others = {name for name in names if _REFERENCE.search(name)}
    return set() if others == names else others


def _left_out(names: Iterable[str]) -> str:
    """The remark on the rows with these labels, which are not read."""
    return f"Left out, as no samples of this campaign: {listed(names)}."
