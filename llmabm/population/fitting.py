"""From margins to whole numbers of people in each cell, which is one combination of attributes' values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, sparse, special

from llmabm.errors import InputError
from llmabm.population.margins import Margin, described

Floats = NDArray[np.float64]
_CELLS_TO_MEND, _CELLS_A_VALUE = 600, 8
_RIDGE = 1e-10
"""It gives tables that disagree a nearest fit, and moves any other by far less than a person."""


def fitted_shares(cells: pd.DataFrame, weights: Floats, margins: Sequence[Margin], n: int) -> Floats:
    """Raking: each cell's share, as near to ``weights`` as the margins allow. It keeps all their odds ratios.

    Iterative proportional fitting ends at the same shares. SciPy finds them from the cells that can occur alone,
    where a library for that method needs an array of every combination.
    """
    members, targets, names = _constraints(cells, margins)
    is_open = members[np.flatnonzero(targets == 0)].sum(axis=0) == 0
    logs = np.where(is_open, np.log(weights), -np.inf)
    if len(empty := np.flatnonzero((members @ is_open == 0) & (targets * n >= 1))):
        raise InputError(
            f"The margins need people with {names[empty[0]]}, but nobody in the sample has that, or it is ruled out, "
            "or another table gives it no share."
        )
    needed = np.flatnonzero(members @ is_open)
    pulls, wanted = members[needed], targets[needed]

    def dual(factors: Floats) -> tuple[float, Floats]:
        scores = logs + pulls.T @ factors
        value = special.logsumexp(scores) - factors @ wanted + _RIDGE * factors @ factors / 2
        return float(value), pulls @ special.softmax(scores) - wanted + _RIDGE * factors

    best = optimize.minimize(dual, np.zeros(len(needed)), jac=True, method="L-BFGS-B", tol=1e-14)
    shares = np.asarray(special.softmax(logs + pulls.T @ best.x))
    if (misses := abs(members @ shares - targets)).max() * n >= 1:
        worst = int(misses.argmax())
        raise InputError(
            f"The margins cannot all be met: {targets[worst]:.2%} should have {names[worst]}, and the nearest fit has "
            f"{(members @ shares)[worst]:.2%}. Two tables may disagree, or too much is ruled out or not in the sample."
        )
    return shares


def whole_counts(
    cells: pd.DataFrame, shares: Floats, margins: Sequence[Margin], n: int, rng: np.random.Generator
) -> NDArray[np.int_]:
    """Round each cell up or down at random, and then move the fewest people that bring each margin within one."""
    expected, order = shares * n, rng.permutation(len(shares))
    running = np.cumsum(expected[order])
    counts = np.empty(len(shares), dtype=int)
    counts[order] = np.diff(np.floor(running * (n / running[-1]) + rng.uniform(1e-6, 1 - 1e-6)), prepend=0)

    members, targets, _ = _constraints(cells, margins)
    lacking = (targets * n).round(6) - members @ counts
    if abs(lacking).max(initial=0) < 1:
        return counts
    more, fewer = _some(expected, members, rng), _some(counts.astype(float), members, rng)
    moves = sparse.hstack([members[:, more], -members[:, fewer]])
    signs = np.r_[np.ones(len(more)), -np.ones(len(fewer))]
    excess = (counts - expected)[np.r_[more, fewer]]
    costs = 1.1 + abs(excess + signs) - abs(excess)
    for low, high in (np.floor(lacking), np.ceil(lacking)), (np.ceil(lacking - 1), np.floor(lacking + 1)):
        rules = [optimize.LinearConstraint(moves, low, high), optimize.LinearConstraint(signs, 0, 0)]
        found = optimize.milp(
            costs,
            integrality=[1] * len(costs),
            bounds=optimize.Bounds(0, 1),
            constraints=rules,
            options={"mip_rel_gap": 0.5},
        )
        if found.x is not None:
            np.add.at(counts, np.r_[more, fewer], (signs * found.x.round()).astype(int))
            return counts
    raise InputError(f"No {n:,} people meet all of these margins to within one. Try another n, or fewer joint tables.")


def _constraints(cells: pd.DataFrame, margins: Sequence[Margin]) -> tuple[sparse.csr_array, Floats, list[str]]:
    """A row for each value of each margin: which cells have it, its share and its name.

    Each margin's last row is for the combinations that it does not list, and their share is 0.
    """
    rows, targets, names = [], list[float](), list[str]()
    for attributes, shares in margins:
        places = pd.MultiIndex.from_tuples(list(shares)).get_indexer(pd.MultiIndex.from_frame(cells[list(attributes)]))
        rows.append(len(targets) + np.where(places < 0, len(shares), places))
        targets += [*shares.values(), 0.0]
        names += [*(described(attributes, values) for values in shares), f"another {' and '.join(attributes)}"]
    at = np.concatenate(rows), np.tile(np.arange(len(cells)), len(margins))
    return sparse.csr_array((np.ones(len(at[0])), at), shape=(len(targets), len(cells))), np.array(targets), names


def _some(sizes: Floats, members: sparse.csr_array, rng: np.random.Generator) -> NDArray[np.int_]:
    """Cells drawn in proportion to their sizes, with a few for every value, so that a rare one can be mended too."""
    with np.errstate(divide="ignore"):
        turns = rng.exponential(size=len(sizes)) / sizes
    groups: list[NDArray[np.integer]] = [np.arange(len(sizes)), *np.split(members.indices, members.indptr[1:-1])]
    most = [_CELLS_TO_MEND, *[_CELLS_A_VALUE] * members.shape[0]]
    drawn = np.concatenate([own[np.argsort(turns[own])[:count]] for own, count in zip(groups, most, strict=True)])
    return np.unique(drawn[sizes[drawn] > 1e-9])
