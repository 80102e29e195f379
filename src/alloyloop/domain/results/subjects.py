"""Which samples and melts the name, the folder or the header block of a file speaks of.

A name with letters and digits counts wherever it stands between other words. One of letters alone
must be a whole name. A short number needs the word `sample` before it, since machines number their
own files and specimens.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from alloyloop.domain.record.ids import id_key, id_parts, is_melt_id
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.spec.campaign import Spec

_WORD = re.compile(r"[^\W_]+")
_AND_A_NUMBER = re.compile(
    r"(?i)[\s_-]*(?:to|thru|through|bis|and|und|[,+&~…]|\.\.+)[\s_-]*(\d{1,5})(?![^\W_])"
)
_MOST_WORDS, _LONGEST_TEXT, _LONG_NUMBER = 6, 500, 5


class Subjects:
    """Finds the samples and melts that a file names, and any other id with the campaign's prefix.

    `foreign` has the keys of the ids of campaigns that share the inbox. Those are found too.
    A lab's own name that two such campaigns both know counts in both.
    """

    def __init__(self, spec: Spec, ledger: Ledger, foreign: Collection[str] = ()) -> None:
        self._ledger, self._prefix, self._foreign = ledger, ledger.prefix(spec), foreign

    def in_path(self, path: str) -> list[str]:
        """The ids of the samples and melts that a file's name or folders mention."""
        *folders, name = path.split("/")
        return self.in_names([*folders, re.sub(r"\.[^\W\d]\w*$", "", name)])

    def in_names(self, names: Iterable[str]) -> list[str]:
        """The ids of the samples and melts that are mentioned in these file or folder names.

        A sample's name without digits must be the whole name, and counts only if nothing else is
        found.
        """
        names = list(names)
        words = (self.named(name) for name in names if not any(map(str.isdigit, name)))
        return self.in_texts(names) or self.distinct(filter(None, words))

    def in_texts(self, texts: Iterable[str]) -> list[str]:
        """The ids of the samples and melts that are mentioned anywhere in these texts."""
        return self.distinct(
            subject for text in texts for subject in self._in(text[:_LONGEST_TEXT])
        )

    def named(self, name: str) -> str | None:
        """The id of the sample or melt that has exactly this name, or None.

        An unknown id is returned too, if it has this campaign's prefix or is in `foreign`.
        """
        if record := self._ledger.named(name):
            return record.id
        parts = id_parts(name)
        is_an_id = parts and (parts.prefix == self._prefix or id_key(name) in self._foreign)
        return self._ledger.melt_named(name) or (id_key(name).upper() if is_an_id else None)

    def distinct(self, ids: Iterable[str]) -> list[str]:
        """The distinct ids, without any melt or library whose coupon or point is listed too."""
        ids = list(dict.fromkeys(ids))
        pieces = [record for name in ids if (record := self._ledger.records.get(name))]
        wholes = {piece.sample.melt for piece in pieces} | {
            piece.sample.library for piece in pieces
        }
        # A sample from before [melts] gives its id to its melt, and is still a sample.
        wholes -= {piece.id for piece in pieces if not piece.points}
        return [name for name in ids if name not in wholes]

    def _in(self, text: str) -> Iterator[str]:
        """Yields the ids of the samples and melts that a text mentions, from left to right.

        Where names overlap, the one with the most words counts.
        """
        words, first = list(_WORD.finditer(text)), 0
        while first < len(words):
            is_labelled = first > 0 and words[first - 1][0].casefold() == "sample"
            for last in reversed(range(first, min(first + _MOST_WORDS, len(words)))):
                run = text[words[first].start() : words[last].end()]
                if subject := self._of_run(run, is_labelled):
                    yield subject
                    yield from self._end_of_range(run, text[words[last].end() :])
                    first = last
                    break
            first += 1

    def _end_of_range(self, first: str, rest: str) -> Iterator[str]:
        """The id of the second sample in a text like `B7 to 12` or `B7+8`, if there is one.

        `first` is the first name, and `rest` is the text after it.
        """
        start, end = re.fullmatch(r"(.*?)(\d+)", first), _AND_A_NUMBER.match(rest)
        if start and end and int(end[1]) > int(start[2]):
            subject = self._of_run(start[1] + end[1].zfill(len(start[2])), is_labelled=True)
            if subject in self._ledger.records:
                yield subject or ""

    def _of_run(self, run: str, is_labelled: bool) -> str | None:
        """The id of the sample or melt whose name is the text `run`, or None.

        A name without digits, or a short number, counts only if `is_labelled`: that is, if it
        follows the word "sample".
        """
        if labelled := re.fullmatch(r"(?i)sample(\d+)", run):
            return self.named(run) or self.named(labelled[1])
        has_digits, has_letters = (any(map(test, run)) for test in (str.isdigit, str.isalpha))
        is_long = sum(map(str.isdigit, run.lstrip("0"))) >= _LONG_NUMBER
        if not (is_labelled or (has_digits and (has_letters or is_long))):
            return None
        dashed = re.sub(r"[\s_]+", "-", run)
        is_issued = id_parts(dashed) or is_melt_id(dashed)
        return self.named(run) or (self.named(dashed) if is_issued else None)
