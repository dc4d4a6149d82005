"""The spin agent that best imitates a set of decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc

from llmabm.errors import InputError
from llmabm.theory.response import chance_up

FEWEST_CLUSTERS = 10


@dataclass(frozen=True)
class Fit:
    """Lambda (``conformity``) and gamma (``bias``) with 95% intervals, from ``n`` decisions."""

    conformity: float
    bias: float
    conformity_ci: tuple[float, float]
    bias_ci: tuple[float, float]
    n: int


@dataclass(frozen=True)
class GoodnessOfFit:
    """Pearson's test. A small ``p`` says that no spin agent would have chosen like this."""

    chi2: float
    df: int
    p: float


def fit_choices(
    peer_sums: ArrayLike, spins: ArrayLike, temperature: ArrayLike, clusters: ArrayLike | None = None
) -> Fit | None:
    """Logistic regression of each spin (+1 or -1) on the sum of the peers' last spins.

    ``temperature`` is one value or one a decision; decisions at 0 carry no scale and are left out. Decisions
    with the same label in ``clusters`` may be dependent, as they are in runs that share a seed. Returns None
    where the parameters are not identifiable, as when a threshold on the sum separates the choices.
    """
    from statsmodels.discrete.discrete_model import Logit

    sums, spins, temperature, labels = _columns(peer_sums, spins, temperature, clusters=clusters)
    if not np.isin(spins, (-1, 1)).all() or (temperature < 0).any():
        raise InputError("Spins must be +1 or -1, and temperatures 0 or more.")
    warm = temperature > 0
    sums, up, temperature, labels = sums[warm], spins[warm] > 0, temperature[warm], labels[warm]
    if up.all() or not up.any() or sums[up].min() >= sums[~up].max() or sums[up].max() <= sums[~up].min():
        return None
    design = np.column_stack([2 * sums, np.ones_like(sums)]) / temperature[:, None]
    result = Logit(up, design).fit(disp=False, maxiter=200, warn_convergence=False, **_errors(labels))
    return _fit(result) if result.mle_retvals["converged"] else None


def goodness_of_fit(fit: Fit, peer_sums: ArrayLike, spins: ArrayLike, temperature: ArrayLike) -> GoodnessOfFit | None:
    """Compare the choices with the fit's, in groups of like situations that each expect 5 of both spins.

    Returns None where there are fewer than three such groups.
    """
    sums, spins, temperature, _ = _columns(peer_sums, spins, temperature, clusters=None)
    warm = temperature > 0
    chances, situation = np.unique(
        chance_up(2 * fit.conformity * sums[warm] + fit.bias, temperature[warm]), return_inverse=True
    )
    seen, ups = np.bincount(situation), np.bincount(situation, spins[warm] > 0)
    groups = [np.zeros(3)]
    for cell in np.column_stack([ups - seen * chances, seen * chances, seen * (1 - chances)]):
        groups[-1] += cell
        if min(groups[-1][1:]) >= 5:
            groups.append(np.zeros(3))
    if len(groups) < 4:
        return None
    groups[-2] += groups[-1]
    statistic = float(sum(excess**2 * (1 / up + 1 / down) for excess, up, down in groups[:-1]))
    return GoodnessOfFit(statistic, len(groups) - 3, float(chdtrc(len(groups) - 3, statistic)))


def fit_scores(peer_sums: ArrayLike, leans: ArrayLike, clusters: ArrayLike | None = None) -> Fit | None:
    """Least squares of each decision's log-odds of +1, at temperature 1, on the sum of the peers' last spins.

    This works at any temperature, also where the choices never vary. Returns None unless the sums vary.
    """
    from statsmodels.regression.linear_model import OLS

    sums, leans, labels = _columns(peer_sums, leans, clusters=clusters)
    if len(sums) < 3 or np.ptp(sums) == 0:
        return None
    design = np.column_stack([2 * sums, np.ones_like(sums)])
    return _fit(OLS(leans, design).fit(**(_errors(labels) or {"cov_type": "HC1"})))


def _columns(*values: ArrayLike, clusters: ArrayLike | None) -> list[NDArray[Any]]:
    labels = np.zeros(1) if clusters is None else np.unique(np.asarray(clusters), return_inverse=True)[1]
    try:
        *columns, labels = np.broadcast_arrays(*(np.asarray(value, dtype=float) for value in values), labels)
    except ValueError:
        raise InputError("A fit needs columns of numbers, all of one length.") from None
    if not all(np.isfinite(column).all() for column in columns):
        raise InputError("A fit cannot take missing or infinite values. Leave those decisions out.")
    return [*columns, labels]


def _errors(labels: NDArray[Any]) -> dict[str, Any]:
    """Cluster-robust errors, unless the clusters are too few to estimate them."""
    if len(np.unique(labels)) < FEWEST_CLUSTERS:
        return {}
    return {"cov_type": "cluster", "cov_kwds": {"groups": labels}, "use_t": True}


def _fit(result: Any) -> Fit:
    (conformity, bias), (conformity_ci, bias_ci) = result.params.tolist(), result.conf_int().tolist()
    return Fit(conformity, bias, tuple(conformity_ci), tuple(bias_ci), int(result.nobs))
