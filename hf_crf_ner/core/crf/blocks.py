"""The allowed transitions, packed into blocks so that the Numba passes pay for few others.

Tags that may open or close a sequence alike have nearly the same neighbours. With those side by
side, whatever the order of the labels, most blocks of the table are wholly allowed or wholly
forbidden. Any order would give the same results.

Do not rename this module or its classes. Numba's cache names them, outlives an upgrade, and fails
to load if they are gone.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_crf_ner.core.crf.numba_vectors import LANES
from hf_crf_ner.core.text.arrays import Integers, Mask
from hf_crf_ner.core.text.tagset import TagSet

# Indices are unsigned, because Numba checks a signed one for being negative at each use.
Indices = NDArray[np.uint32]

HEIGHT = 4  # A block has this many rows, and LANES columns.


class Blocks(NamedTuple):
    """The blocks of a table that hold an allowed step, by groups of LANES columns."""

    bounds: Indices  # (groups + 1,): the first block of each group, then their number.
    tops: Indices  # (blocks,): the first row of each.
    cells: Indices  # (blocks * HEIGHT * LANES,): places in the flattened table of steps.


class Layout(NamedTuple):
    """The passes' own order of tags, padded to a multiple of LANES with impossible ones."""

    columns: Indices  # (tags,): the place of each tag id.
    outgoing: Blocks  # (from, to)
    incoming: Blocks  # (to, from)


@lru_cache(maxsize=8)
def layout_of(tagset: TagSet, constrained: bool) -> tuple[Layout, Mask]:
    """The layout, and the forbidden cells of the table of steps."""
    edge, types = len(tagset), tagset.type_of
    order = np.lexsort((np.array(types), tagset.end, ~tagset.start))
    padded = np.pad(order, (0, -edge % LANES), constant_values=edge)
    cells = padded[:, None] * (edge + 1) + padded
    cells[edge:] = cells[:, edge:] = (edge + 1) ** 2 - 1  # From edge to edge, which scores zero.
    forbidden = tagset.forbidden & constrained
    allowed = np.pad(~forbidden[:-1, :-1], (0, 1)).take(cells)
    columns = order.argsort().astype(np.uint32)
    layout = Layout(columns, _blocks_of(allowed, cells), _blocks_of(allowed.T, cells.T))
    return layout, forbidden


def _blocks_of(allowed: Mask, cells: Integers) -> Blocks:
    shape = -1, HEIGHT, len(cells) // LANES, LANES
    needed = np.asarray(allowed.reshape(shape).any((1, 3)))
    groups, levels = needed.T.nonzero()
    bounds = np.append(0, needed.sum(0).cumsum())
    arrays = bounds, levels * HEIGHT, cells.reshape(shape)[levels, :, groups].ravel()
    return Blocks(*(array.astype(np.uint32) for array in arrays))
