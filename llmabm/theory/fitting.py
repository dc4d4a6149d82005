"""The rule-based agent that best imitates a set of decisions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc

from llmabm.errors import InputError
from llmabm.theory.response import chance_up

FEWEST_CLUSTERS = 10


@dataclass(frozen=True)
class Fit:
    """The rule-based agent that best imitates a set of decisions.

    Attributes:
        conformity: Lambda, the pull of each peer.
        bias: Gamma, the log-odds of +1 at temperature 1 when the peers are evenly split.
        conformity_ci: The ends of lambda's 95% interval. They are NaN where the fit is perfect, and so has no error.
        bias_ci: The ends of gamma's 95% interval.
        n: How many decisions were used.
    """

    conformity: float
    bias: float
    conformity_ci: tuple[float, float]
    bias_ci: tuple[float, float]
    n: int


@dataclass(frozen=True)
class GoodnessOfFit:
    """Pearson's test of a ``Fit`` against the choices.

    Attributes:
        chi2: The chi-squared statistic.
        df: Its degrees of freedom: the number of groups compared, less 2.
        p: The p-value. A small one says that no spin agent would have chosen like this.
    """

    chi2: float
    df: int
    p: float


def fit_choices(
    peer_sums: ArrayLike, spins: ArrayLike, temperature: ArrayLike, clusters: ArrayLike | None = None
) -> Fit | None:
    """Fit conformity and bias to choices, by logistic regression on the peers' sum.

    Args:
        peer_sums: For each decision, the sum of the peers' last spins.
        spins: Each decision, as +1 or -1.
        temperature: One value, or one a decision. Decisions at 0 carry no scale and are left out.
        clusters: A label a decision. Those with the same label may be dependent, as in runs that share a seed.
            With None, or one label, each decision is taken for a draw of its own.

    Returns:
        The fit, or None where it is not identifiable, as when a threshold on the sum separates the choices.

    Raises:
        InputError: The lengths differ, a value is not finite, a spin is not +1 or -1, or a temperature is negative.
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
    results = [
        Logit(up, design).fit(disp=False, maxiter=200, warn_convergence=False, **each) for each in _errors(labels, {})
    ]
    return _fit(results) if results[0].mle_retvals["converged"] else None


def goodness_of_fit(fit: Fit, peer_sums: ArrayLike, spins: ArrayLike, temperature: ArrayLike) -> GoodnessOfFit | None:
    """Test whether choices follow a fit, in groups of like situations that each expect 5 of both spins.

    Args:
        fit: What was fitted to these decisions.
        peer_sums: For each decision, the sum of the peers' last spins.
        spins: Each decision, as +1 or -1.
        temperature: One value, or one a decision. Decisions at 0 are left out.

    Returns:
        The test, or None where there are fewer than three such groups.

    Raises:
        InputError: The lengths differ, or a value is not finite.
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
    """Fit conformity and bias to log-odds, by least squares on the peers' sum.

    This works at any temperature, also where the choices never vary.

    Args:
        peer_sums: For each decision, the sum of the peers' last spins.
        leans: Each decision's log-odds of +1, at temperature 1.
        clusters: A label a decision. Those with the same label may be dependent. With None, or one label, each decision
            is taken for a draw of its own.

    Returns:
        The fit, or None unless there are three or more decisions and their sums vary.

    Raises:
        InputError: The lengths differ, or a value is not finite.
    """
    from statsmodels.regression.linear_model import OLS

    sums, leans, labels = _columns(peer_sums, leans, clusters=clusters)
    if len(sums) < 3 or np.ptp(sums) == 0:
        return None
    design = np.column_stack([2 * sums, np.ones_like(sums)])
    results = [OLS(leans, design).fit(**each) for each in _errors(labels, {"cov_type": "HC3", "use_t": True})]
    if abs(results[0].resid).max() < 1e-9:
        return replace(_fit(results), conformity_ci=(np.nan, np.nan), bias_ci=(np.nan, np.nan))
    return _fit(results)


def _columns(*values: ArrayLike, clusters: ArrayLike | None) -> list[NDArray[Any]]:
    labels = np.zeros(1) if clusters is None else np.unique(np.asarray(clusters), return_inverse=True)[1]
    try:
        *columns, labels = np.broadcast_arrays(*(np.asarray(value, dtype=float) for value in values), labels)
    except ValueError:
        raise InputError("A fit needs columns of numbers, all of one length.") from None
    if not all(np.isfinite(column).all() for column in columns):
        raise InputError("A fit cannot take missing or infinite values. Leave those decisions out.")
    return [*columns, labels]


def _errors(labels: NDArray[Any], independent: dict[str, Any]) -> list[dict[str, Any]]:
    """Cluster-robust errors. Few clusters may agree by chance, so then those for independent decisions are a floor."""
    count, clustered = len(np.unique(labels)), {"cov_type": "cluster", "cov_kwds": {"groups": labels}, "use_t": True}
    return [clustered] * (count > 1) + [independent] * (count < FEWEST_CLUSTERS)


def _fit(results: list[Any]) -> Fit:
    """With the widest of the intervals."""
    ends = np.array([each.conf_int() for each in results])
    lows, highs = np.fmin.reduce(ends[..., 0]).tolist(), np.fmax.reduce(ends[..., 1]).tolist()
    conformity, bias = results[0].params.tolist()
    return Fit(conformity, bias, (lows[0], highs[0]), (lows[1], highs[1]), int(results[0].nobs))
