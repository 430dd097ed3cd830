"""The inverse of a positive definite matrix, in place. Only its upper triangle counts."""

import numpy as np
from scipy.linalg import lapack

from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.numerics.slices import batches

# Blocks pay for their copies from this size, if at most this share of the entries joins them.
BLOCKS_FROM = 500
SPARSE = 0.01
STRIP = 256  # rows


def invert_upper(matrix: Floats, split: int) -> float:
    """The matrix's log determinant; NaN, with the matrix spoilt, if it is not positive definite.

    Few judgments join the rows before `split` to the rest, which can spare 3/8 of the work.
    """
    if min(split, len(matrix) - split) >= BLOCKS_FROM:
        joined = matrix[:split, split:] != 0
        if np.count_nonzero(joined) <= SPARSE * joined.size:
            return _by_blocks(matrix, joined)
    return _whole(matrix)


def _whole(matrix: Floats) -> float:
    potrf, potri = lapack.get_lapack_funcs(("potrf", "potri"), [matrix])
    factor, failed = potrf(matrix.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        return np.nan
    log_det = 2 * np.log(factor.diagonal(), dtype=float).sum()
    potri(factor, lower=True, overwrite_c=True)
    return float(log_det)


def _by_blocks(matrix: Floats, joined: Flags) -> float:
    """Of [A B; Bᵀ D], through the Schur complement D − BᵀA⁻¹B."""
    from scipy import sparse

    split, (row, column) = len(joined), np.divmod(np.flatnonzero(joined), joined.shape[1])
    (a, b), (spare, d) = (np.hsplit(rows, [split]) for rows in np.vsplit(matrix, [split]))
    across = sparse.csr_array((-b[row, column], (column, row)), shape=spare.shape)  # −Bᵀ
    scratch = np.empty(max(a.size, d.size), matrix.dtype)  # LAPACK needs a block in one piece

    first, first_log_det = _invert_block(a, scratch)
    if np.isnan(first_log_det):
        return first_log_det
    for rows in batches(len(d), STRIP):
        spare[rows] = strip = across[rows] @ first
        d[rows] -= (across @ strip.T).T
    second, second_log_det = _invert_block(d, scratch)
    np.matmul(spare.T, second, out=b)
    for rows in batches(len(a), STRIP):
        a[rows, rows.start :] += b[rows] @ spare[:, rows.start :]
    return first_log_det + second_log_det


def _invert_block(block: Floats, scratch: Floats) -> tuple[Floats, float]:
    """In place and in full; with a copy of the inverse in `scratch`, and the log determinant."""
    copy = scratch[: block.size].reshape(block.shape)
    copy[:] = block
    log_det = _whole(copy)
    _mirror(copy)
    block[:] = copy
    return copy, log_det


def _mirror(matrix: Floats) -> None:
    for rows in batches(len(matrix), STRIP):
        corner = matrix[rows, rows]
        corner[:] = np.triu(corner) + np.triu(corner, 1).T
        matrix[rows.stop :, rows] = matrix[rows, rows.stop :].T
