"""The inverse of a positive definite matrix, in place. Only its upper triangle counts."""

import numpy as np
from scipy.linalg import lapack

from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.numerics.slices import batches

# Blocks pay for their copies from this size, if at most this share of the entries joins them.
BLOCKS_FROM = 500
SPARSE = 0.01
STRIP = 256  # rows


def invert_upper(matrix: Floats, split: int) -> bool:
    """False, with the matrix spoilt, if it is not positive definite.

    Few judgments join the rows before `split` to the rest, which can spare 3/8 of the work.
    """
    if min(split, len(matrix) - split) >= BLOCKS_FROM:
        joined = matrix[:split, split:] != 0
        if np.count_nonzero(joined) <= SPARSE * joined.size:
            return _by_blocks(matrix, joined)
    return _whole(matrix)


def _whole(matrix: Floats) -> bool:
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
    if failed or not np.isfinite(factor.diagonal()).all():
        return False
    lapack.dpotri(factor, lower=True, overwrite_c=True)
    return True


def _by_blocks(matrix: Floats, joined: Flags) -> bool:
    """Of [A B; Bᵀ D], through the Schur complement D − BᵀA⁻¹B."""
    from scipy import sparse

    split = len(joined)
    row, column = np.divmod(np.flatnonzero(joined), joined.shape[1])
    (a, b), (spare, d) = (np.hsplit(rows, [split]) for rows in np.vsplit(matrix, [split]))
    across = sparse.csr_array((-b[row, column], (column, row)), shape=spare.shape)  # −Bᵀ
    scratch = np.empty(max(a.size, d.size))  # LAPACK needs a block in one piece

    if (first := _invert_block(a, scratch)) is None:
        return False
    for rows in batches(len(d), STRIP):
        spare[rows] = strip = across[rows] @ first
        d[rows] -= (across @ strip.T).T
    if (second := _invert_block(d, scratch)) is None:
        return False
    np.matmul(spare.T, second, out=b)
    for rows in batches(len(a), STRIP):
        a[rows, rows.start :] += b[rows] @ spare[:, rows.start :]
    return True


def _invert_block(block: Floats, scratch: Floats) -> Floats | None:
    """In place and in full; with a copy of the inverse in `scratch`, if there is one."""
    copy = scratch[: block.size].reshape(block.shape)
    copy[:] = block
    if not _whole(copy):
        return None
    _mirror(copy)
    block[:] = copy
    return copy


def _mirror(matrix: Floats) -> None:
    for rows in batches(len(matrix), STRIP):
        corner = matrix[rows, rows]
        corner[:] = np.triu(corner) + np.triu(corner, 1).T
        matrix[rows.stop :, rows] = matrix[rows, rows.stop :].T
