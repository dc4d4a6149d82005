"""Whether a regression on synthetic answers gives the coefficients that people's would."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from llmabm.fidelity.measures import SMALLEST_GROUP, Item, Row
from llmabm.intervals import t_estimate

ROWS_PER_TERM, MOST_LEVELS = 5, 12


def coefficients(item: Item, covariates: pd.DataFrame) -> list[Row]:
    """Each term's coefficient in both sources, in human SDs for each SD of the term, by weighted least squares.

    Both sources share their covariates, so regressing the difference gives the interactions of a stacked
    regression, with errors clustered by respondent. Errors are HC3. With too few respondents, there are no rows.
    """
    from scipy.stats import t

    pairs = item.pairs
    terms, helpers = design(covariates.reindex(pairs.index))
    columns = np.column_stack([np.ones(len(pairs)), helpers, terms])
    human_sd = np.sqrt(np.cov(pairs["human"], aweights=pairs["weight"])) if len(pairs) > 1 else 0
    if terms.empty or len(pairs) < ROWS_PER_TERM * columns.shape[1] or human_sd < 1e-9:
        return []
    outcomes = np.column_stack([pairs["human"], pairs["predicted"], pairs["predicted"] - pairs["human"]]) / human_sd
    betas, errors = least_squares(columns, outcomes, pairs["weight"].to_numpy(float))
    freedom = len(pairs) - columns.shape[1]
    rows = []
    for term, beta, se in zip(terms, betas[-terms.shape[1] :], errors[-terms.shape[1] :], strict=True):
        human, synthetic, apart = (t_estimate(*each, freedom) for each in zip(beta, se, strict=True))
        p = 2 * t.sf(abs(apart.value) / apart.se, freedom) if apart.se > 1e-12 else float(abs(apart.value) < 1e-9)
        flips = bool(apart.sign) and round(human.value, 9) * round(synthetic.value, 9) < 0
        rows.append(
            {"term": term, "human": human, "synthetic": synthetic, "difference": apart, "p": p}
            | {"differs": bool(apart.sign), "flips": flips}
        )
    return rows


def least_squares(
    columns: NDArray[np.float64], outcomes: NDArray[np.float64], weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Coefficients and their HC3 errors, with a row for each column and a column for each outcome."""
    x, y = (each * np.sqrt(weights)[:, None] for each in (columns, outcomes))
    solver = np.linalg.pinv(x)
    betas = solver @ y
    leverage = np.einsum("ij,ji->i", x, solver)
    residuals = (y - x @ betas) / np.maximum(1 - leverage, 1e-8)[:, None]
    return betas, np.sqrt(solver**2 @ residuals**2)


def design(covariates: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Standardised terms, and unreported columns that mark a missing value or a rare group, so that nobody is dropped.

    A text column gives a term for each of its groups but the largest. A term that repeats others is left out.
    """
    terms, helpers = {}, {}
    for name, values in covariates.items():
        if pd.api.types.is_numeric_dtype(values):
            terms[str(name)], helpers[name] = values.fillna(values.mean()), values.isna()
        else:
            sizes = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")[:MOST_LEVELS]
            common = sizes.index[sizes >= SMALLEST_GROUP]
            terms |= {f"{name}: {group}": values.isin([group]) for group in common[1:]}
            helpers[name] = ~values.isin(common)
    unreported, reported = (pd.DataFrame(each, index=covariates.index, dtype=float) for each in (helpers, terms))
    unreported, reported = (each.loc[:, each.std() > 1e-12] for each in (unreported, reported))
    everything = pd.concat([unreported, reported], axis=1).to_numpy()
    squares = np.atleast_2d(np.corrcoef(everything.T)) if everything.size else np.zeros((0, 0))
    kept: list[int] = []
    for at in range(len(squares)):
        if np.linalg.matrix_rank(squares[np.ix_([*kept, at], [*kept, at])], tol=1e-9) > len(kept):
            kept.append(at)
    split = unreported.shape[1]
    reported = reported.iloc[:, [at - split for at in kept if at >= split]]
    return (reported - reported.mean()) / reported.std(), unreported.iloc[:, [at for at in kept if at < split]]
