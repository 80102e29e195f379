"""One linear programme, solved for many right-hand sides at once by the dual simplex method.

Only the right-hand side differs, so a basis and the pivots that leave it are worked out once, and
then serve every row that reaches them. Each row starts from the same basis, so its answer does not
depend on what else has been solved. SciPy's HiGHS gives the same optima (benchmarks/charges.py),
but it takes one right-hand side at a time, and `status` cannot wait for it to load.
"""

from functools import lru_cache
from threading import Lock

import numpy as np

from alloyloop.domain.arrays import Floats, Ints

_ZERO = 1e-9
_MOST_PIVOTS = 500
_CHUNK = 512
"""How many right-hand sides are solved at a time."""


class Programme:
    """A linear programme with several ranked costs, to be solved for many right-hand sides b.

    It minimises each row of `costs` in turn, over x ≥ 0 with `matrix` x = b. Every b must be
    feasible, the costs must leave no ties, and `start` must be a dual feasible basis. `typical` is
    a b from whose optimum the others are reached in few pivots.
    """

    def __init__(self, matrix: Floats, costs: Floats, start: Ints, typical: Floats) -> None:
        self._matrix = matrix
        self._costs = costs / np.maximum(np.abs(costs).max(axis=1, keepdims=True), _ZERO)
        size, self._lock = len(matrix), Lock()
        self._ids: dict[bytes, int] = {}
        self._bases, self._inverses = np.zeros((1, size), int), np.zeros((1, size, size))
        self._next = np.zeros((1, size), int)
        """For each basis and leaving row, the basis that follows, or -1 if not yet known."""
        self._last: tuple[Floats, Floats]
        self._last = np.zeros((0, size)), np.zeros((0, matrix.shape[1]))
        self._root = self._id_of(start)
        self._root = int(self._optima(typical[None])[0][0])

    def solve(self, sides: Floats) -> Floats:
        """The optimal x for each right-hand side b: (count, rows) -> (count, columns)."""
        with self._lock:
            # Several rules ask about the same alloys in turn.
            if not np.array_equal(sides, self._last[0]):
                solutions = np.zeros((len(sides), self._matrix.shape[1]))
                for first in range(0, len(sides), _CHUNK):
                    rows = slice(first, first + _CHUNK)
                    ids, values = self._optima(sides[rows])
                    np.put_along_axis(solutions[rows], self._bases[ids], values, axis=1)
                self._last = sides.copy(), solutions
            return np.where(self._last[1] > _ZERO, self._last[1], 0)

    def _optima(self, sides: Floats) -> tuple[Ints, Floats]:
        """For each right-hand side, the id of its optimal basis and the basic variables' values."""
        ids, values = np.full(len(sides), self._root), np.zeros_like(sides)
        unsolved = np.arange(len(sides))
        for _ in range(_MOST_PIVOTS):
            inverses = self._inverses.take(ids[unsolved], axis=0)
            values[unsolved] = basic_values = np.einsum("nij,nj->ni", inverses, sides[unsolved])
            leaving = basic_values.argmin(axis=1)
            is_negative = basic_values[np.arange(len(basic_values)), leaving] < -_ZERO
            unsolved, leaving = unsolved[is_negative], leaving[is_negative]
            current = ids[unsolved]
            new = self._next[current, leaving] < 0
            for basis, row in set(zip(current[new].tolist(), leaving[new].tolist(), strict=True)):
                following = self._pivot(basis, row)
                self._next[basis, row] = following
            ids[unsolved] = self._next[current, leaving]
            if not len(unsolved := unsolved[ids[unsolved] != current]):
                return ids, values
        raise ArithmeticError("the linear programme did not converge")

    def _pivot(self, basis: int, row: int) -> int:
        """The id of the basis that follows when `row` leaves, by the lexicographic ratio test."""
        columns, tableau = self._bases[basis].copy(), self._inverses[basis] @ self._matrix
        entering = np.flatnonzero(tableau[row] < -_ZERO * np.abs(tableau[row]).max())
        if not len(entering):
            return basis  # Every b is feasible, so the row is negative by rounding alone.
        reduced = self._costs[:, entering] - self._costs[:, columns] @ tableau[:, entering]
        slopes, tied = -tableau[row, entering], np.arange(len(entering))
        for costs in reduced:
            step = ((costs[tied] + _ZERO / 100) / slopes[tied]).min()
            if len(tied := tied[costs[tied] / slopes[tied] <= step]) == 1:
                break
        columns[row] = entering[tied[0]]
        return self._id_of(columns)

    def _id_of(self, columns: Ints) -> int:
        """The id of the basis with these columns. A new basis is stored with its inverse."""
        columns = np.sort(columns)
        if (key := columns.tobytes()) not in self._ids:
            if (new := len(self._ids)) == len(self._bases):
                self._bases, self._inverses, self._next = (
                    np.concatenate([table, table])
                    for table in (self._bases, self._inverses, self._next)
                )
            self._inverses[new] = np.linalg.inv(self._matrix[:, columns])
            self._bases[new], self._next[new], self._ids[key] = columns, -1, new
        return self._ids[key]


Rows = tuple[tuple[float, ...], ...]
"""A matrix as nested tuples, which can be the key of a cache."""


@lru_cache(maxsize=4)
def programme(
    matrix: Rows, costs: Rows, start: tuple[int, ...], typical: tuple[float, ...]
) -> Programme:
    """The `Programme` with these arguments, cached so that later calls reuse its simplex bases."""
    return Programme(np.array(matrix), np.array(costs), np.array(start), np.array(typical))
