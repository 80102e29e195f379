"""Ordered levels, for results that are a pass or a fail, or a rating."""

import json
import re
from bisect import bisect
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.numbers import is_blank, plain_number
from alloyloop.domain.text import Cell, cell_text, fold


class Sense(NamedTuple):
    """The meaning of a word such as yes, no, pass or fail."""

    is_positive: bool
    """True for yes and pass, and False for no and fail."""
    is_verdict: bool
    """True for pass and fail, which say what is good. Yes and no only answer a question."""


_SPELLINGS = {
    Sense(True, False): ("yes", "y", "true", "1"),
    Sense(False, False): ("no", "n", "false", "0"),
    Sense(True, True): ("pass", "passed", "ok"),
    Sense(False, True): ("fail", "failed", "nok", "notok", "ng"),
}
_SENSES = {word: meaning for meaning, words in _SPELLINGS.items() for word in words}
_DEFECT = re.compile(r"crack|fail|defect|broke|fractur|reject|poros|porous|tear|leak|spall|pitt")


def sense(cell: Cell) -> Sense | None:
    """The meaning of a cell that says yes, no, pass or fail in a usual spelling; otherwise None."""
    return _SENSES.get(fold(cell_text(cell)).removesuffix(".0"))


def levels_line(answer: Sense, header: str) -> str:
    """The line `levels = [...]` to suggest for a column of yes/no or pass/fail answers.

    The worse level comes first. Under a header that names a defect, such as `cracked`, that is yes.
    """
    levels = ["fail", "pass"] if answer.is_verdict else ["no", "yes"]
    if not answer.is_verdict and _DEFECT.search(fold(header)):
        levels.reverse()
    return f"levels = {json.dumps(levels)}"


@dataclass(frozen=True)
class Scale:
    """The ordered levels of a pass/fail result or a rating, each with a numeric score.

    A word's score is its position, and a number's score is that number.
    """

    levels: tuple[float | str, ...] = ()
    """The levels, worst first. All are words, or all are numbers."""

    def __bool__(self) -> bool:
        return bool(self.levels)

    @property
    def has_words(self) -> bool:
        return any(isinstance(level, str) for level in self.levels)

    @property
    def descends(self) -> bool:
        """Whether the lowest score is the best."""
        return bool(self) and not self.has_words and float(self.levels[0]) > float(self.levels[-1])

    @cached_property
    def scores(self) -> tuple[float, ...]:
        """The score of each level, in ascending order."""
        if self.has_words:
            return tuple(map(float, range(len(self.levels))))
        return tuple(sorted(map(float, self.levels)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each level, in the order of `scores`."""
        return tuple(map(cell_text, self.levels if self.has_words else self.scores))

    @property
    def choices(self) -> str:
        """The levels as a phrase for a message, worst first, like `poor, fair or good`."""
        *others, best = map(cell_text, self.levels)
        return f"{', '.join(others)} or {best}"

    def named(self, cell: Cell) -> float | None:
        """The score of the level that equals the cell, ignoring case and spaces; else None."""
        scores = dict(zip(map(fold, self.names), self.scores, strict=True))
        return scores.get(fold(cell_text(cell)))

    def read(self, cell: Cell, header: str = "") -> float | None:
        """The score of the level in a cell, or None for a blank.

        A level's name always counts, even a word such as `none` that is otherwise a blank. With two
        levels, yes, no, pass and fail count if only one level can be meant. Any other cell is
        refused.
        """
        if (score := self.named(cell)) is not None or is_blank(cell):
            return score
        if (number := plain_number(cell)) is not None and (score := self.named(number)) is not None:
            return score
        if (answer := sense(cell)) and (score := self._score_of_answer(answer, header)) is not None:
            return score
        raise Refusal(f'"{cell_text(cell)[:60]}" is not one of its levels. Write {self.choices}.')

    def _score_of_answer(self, answer: Sense, header: str) -> float | None:
        """The score of the level that a yes, no, pass or fail selects; None if that is unclear.

        The scale must have two levels. Under a header that is one of them, yes is that level.
        Otherwise the levels must themselves be such a pair of words.
        """
        if len(self.levels) != 2:
            return None
        key, senses = re.sub(r"\W", "", fold(header)), [sense(name) for name in self.names]
        is_header = [
            re.sub(r"\W", "", fold(name)) == key or (meaning is not None and meaning == sense(key))
            for name, meaning in zip(self.names, senses, strict=True)
        ]
        if any(is_header) and not answer.is_verdict:
            return self.scores[is_header.index(answer.is_positive)] if not all(is_header) else None
        positive = [meaning.is_positive for meaning in senses if meaning]
        if sorted(positive) != [False, True]:
            return None
        # Under "cracked", or where yes is the worse level, a pass is not a yes.
        best = sense(self.levels[-1])
        is_reversed = _DEFECT.search(key) and not re.search("pass|ok", key)
        is_translated = any(
            meaning and meaning.is_verdict != answer.is_verdict for meaning in senses
        )
        if is_translated and (is_reversed or not (best and best.is_positive)):
            return None
        return self.scores[positive.index(answer.is_positive)]

    def word(self, score: float) -> str:
        """The name of the level with this score, or `between A and B` for a mean of two levels."""
        if score in self.scores:
            return self.names[self.scores.index(score)]
        above = min(max(bisect(self.scores, score), 1), len(self.scores) - 1)
        return f"between {self.names[above - 1]} and {self.names[above]}"


def as_levels(written: object) -> object:
    """Checks the `levels` of a spec, and returns them as all words or all numbers.

    Anything but a list with items is returned unchanged, for the spec's own type check.
    """
    if not isinstance(written, list | tuple) or not written:
        return written
    if not all(isinstance(level, str | int | float) for level in written):
        raise Refusal("levels must be words or numbers.")
    words = [
        str(level).lower() if isinstance(level, bool) else cell_text(level).strip()
        for level in written
    ]
    if len(words) < 2 or len({*map(fold, words)} - {""}) < len(words):
        raise Refusal("levels needs two or more different levels, worst first.")
    numbers = [number for number in map(plain_number, words) if number is not None]
    if len(numbers) < len(words):
        return words
    if numbers not in (sorted({*numbers}), sorted({*numbers}, reverse=True)):
        raise Refusal("levels that are numbers must rise or fall steadily, worst first.")
    return numbers
