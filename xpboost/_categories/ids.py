"""Dropping ids that looked like categories, because rows were repeated or had weights."""

from dataclasses import replace

import numpy as np

from .._backends import HostArray
from .._inputs.categories import numbered, worth_storing
from .._model.schema import Schema
from .folds import Cells
from .part import Part


def without_ids(
    schema: Schema, part: Part, features: list[int], cells: Cells
) -> tuple[Schema, Part] | None:
    """The schema and the tables with the ids of some features made missing, if there are any."""
    own = {j: _kept(part.column(j), schema.n_categories(j), cells) for j in part.own(features)}
    kept = part.gathered({j: mask for j, mask in own.items() if not mask.all()})
    if not kept:
        return None
    assert schema.shares is not None
    narrowed = replace(
        schema,
        codes=schema.codes | {j: numbered(list(schema.codes[j]), mask) for j, mask in kept.items()},
        closed=schema.closed - kept.keys(),
        shares=schema.shares | {j: _shares(schema.shares[j], mask) for j, mask in kept.items()},
    )
    codes = {j: [np.where(mask, np.cumsum(mask) - 1, np.nan)] for j, mask in kept.items()}
    return narrowed, part.looked_up(codes, codes)


def _kept(column: HostArray, n_codes: int, cells: Cells) -> HostArray:
    codes = np.nan_to_num(column[cells.rows], nan=n_codes).astype(np.int64)
    return worth_storing(np.bincount(codes, cells.observations, n_codes + 1)[:-1])


def _shares(shares: tuple[float, ...], kept: HostArray) -> tuple[float, ...]:
    """The shares of the `kept` codes, of which a schema has at least one, and of all else."""
    of_kept = np.array(shares[:-1])[kept]
    return *(of_kept.tolist() or [0.0]), max(1 - float(of_kept.sum()), 0.0)
