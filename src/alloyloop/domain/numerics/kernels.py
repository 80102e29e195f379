"""What the Gaussian processes share: scaled inputs and Matérn kernels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from alloyloop.domain.arrays import Floats


@dataclass(frozen=True)
class Scaler:
    """A function that standardises columns. Constant columns and missing entries become 0."""

    centre: Floats
    """The mean of each column: (columns,)."""
    spread: Floats
    """The standard deviation of each column, or 0 if it is constant: (columns,)."""

    @classmethod
    def of(cls, table: Floats) -> Self:
        """The scaler for the columns of this table, (rows, columns), ignoring missing entries."""
        known = np.isfinite(table)
        counts = np.maximum(known.sum(axis=0), 1)
        centre = np.where(known, table, 0).sum(axis=0) / counts
        spread = np.sqrt((np.where(known, table - centre, 0) ** 2).sum(axis=0) / counts)
        return cls(centre, np.where(spread > 1e-9 * np.abs(centre) + 1e-300, spread, 0))

    def __call__(self, table: Floats) -> Floats:
        scaled = (table - self.centre) / np.where(self.spread > 0, self.spread, np.inf)
        return np.where(np.isnan(scaled), 0, scaled)


def squared_distances(a: Floats, b: Floats) -> Floats:
    """The squared distance between every pair of rows: (n, inputs), (m, inputs) -> (n, m)."""
    squares = a @ (-2 * b.T)
    squares += (a**2).sum(axis=1)[:, None]
    squares += (b**2).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def matern(squares: Floats) -> Floats:
    """The Matérn 5/2 kernel, for squared distances d² in length scales, in any shape.

    k = (1 + √5 d + 5 d² / 3) exp(-√5 d): Rasmussen and Williams (2006), section 4.2.
    """
    # In place: on large tables, fresh arrays cost as much as the arithmetic.
    r = np.asarray(np.sqrt(squares))
    r *= -np.sqrt(5)
    kernel = r / 3
    kernel -= 1
    kernel *= r
    kernel += 1
    kernel *= np.exp(r, out=r)
    return kernel


def exponential(squares: Floats) -> Floats:
    """The Matérn 1/2 kernel, exp(-d), for squared distances d² in length scales.

    Its functions are continuous but not smooth.
    """
    return np.exp(-np.sqrt(squares))


def matern_with_slope(squares: Floats, variance: float) -> tuple[Floats, Floats]:
    """The Matérn 5/2 covariance at squared distances d², and the factor s of its derivative.

    The factor is s = variance × (1 + √5 d) exp(-√5 d). The derivative of the covariance with
    respect to d² is -5 s / 6.
    """
    r = np.sqrt(5 * squares)
    decay = variance * np.exp(-r)
    slope = (1 + r) * decay
    return slope + 5 / 3 * squares * decay, slope


def inverse_root(matrix: Floats) -> Floats:
    """The inverse of a positive definite matrix's lower Cholesky factor: (n, n) -> (n, n)."""
    if not len(matrix):
        return matrix
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        raise np.linalg.LinAlgError("a covariance matrix is not positive definite")
    return lapack.dtrtri(factor, lower=True)[0]
