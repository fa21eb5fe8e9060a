"""Differential functioning of one item among persons matched on their score.

Every function takes counts of strata x groups (reference, focal) x ordered categories.
"""

import warnings

import numpy as np
from scipy.special import chdtrc, ndtri, xlogy

_DELTA_PER_LOG_ODDS = -2.35


def mantel_haenszel(counts: np.ndarray) -> dict[str, float | str]:
    """Mantel's test, and the common odds ratio over all cuts (Liu and Agresti, 1996) on the ETS scale.

    With two categories these are the Mantel-Haenszel test, with its continuity correction, and odds ratio.
    """
    counts = counts[(counts.sum(axis=2) > 0).all(axis=1) & (counts.sum(axis=(1, 2)) > 1)]
    scores, pooled, sizes = np.arange(counts.shape[2]), counts.sum(axis=1), counts.sum(axis=2)
    n, total = sizes.sum(axis=1), pooled @ scores
    gap = (counts[:, 1] @ scores - sizes[:, 1] * total / n).sum()
    variance = (sizes.prod(axis=1) * (n * (pooled @ scores**2) - total**2) / (n**2 * (n - 1))).sum()
    if variance < 1e-9:
        return dict.fromkeys(("mh_chi2", "mh_p", "odds_ratio", "delta", "se_delta"), np.nan) | {"ets": ""}
    chi2 = max(abs(gap) - 0.5 * (len(scores) == 2), 0) ** 2 / variance

    below = counts.cumsum(axis=2)[:, :, :-1]
    above = sizes[:, :, None] - below
    r, s = above[:, 0] * below[:, 1] / n[:, None], below[:, 0] * above[:, 1] / n[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        odds_ratio = r.sum() / s.sum()
        delta = _DELTA_PER_LOG_ODDS * np.log(odds_ratio)
        if len(scores) == 2:
            # Robins, Breslow and Greenland (1986).
            p = (above[:, 0] + below[:, 1]) / n[:, None]
            shares = r / r.sum() + s / s.sum()
            se = abs(_DELTA_PER_LOG_ODDS) * np.sqrt((shares * (p / r.sum() + (1 - p) / s.sum())).sum() / 2)
        else:
            se = abs(delta) / np.sqrt(chi2)
    p_value = chdtrc(1, chi2)
    is_large = abs(delta) >= 1.5 and (np.isinf(delta) or abs(delta) - 1 > ndtri(0.95) * se)
    ets = "A" if p_value >= 0.05 or abs(delta) < 1 else "C" if is_large else "B"
    return {
        "mh_chi2": chi2,
        "mh_p": p_value,
        "odds_ratio": odds_ratio,
        "delta": delta,
        "se_delta": se,
        "ets": ets,
    }


def logistic(counts: np.ndarray, matching: np.ndarray) -> dict[str, float]:
    """Swaminathan and Rogers's likelihood-ratio test of the group and its interaction with the score.

    ``matching`` is each stratum's score. Several categories enter as continuation ratios.
    """
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.tools.sm_exceptions import ModelWarning

    reached = counts[:, :, ::-1].cumsum(axis=2)[:, :, ::-1]
    stratum, group, cut = np.nonzero(reached[:, :, :-1])
    trials = reached[stratum, group, cut]
    passed = reached[stratum, group, cut + 1] / trials
    names = ("logistic_chi2", "logistic_p", "p_uniform", "p_nonuniform", "delta_r2")
    if len(set(group)) < 2 or len(set(stratum)) < 2 or counts.shape[2] < 2:
        return dict.fromkeys(names, np.nan)
    score = (matching[stratum] - matching[stratum].mean()) / matching[stratum].std()
    design = np.column_stack([np.eye(counts.shape[2] - 1)[cut], score, group, score * group])

    def log_likelihood(n_dropped: int) -> float:
        with warnings.catch_warnings(action="ignore", category=ModelWarning), np.errstate(all="ignore"):
            chance = (
                GLM(passed, design[:, : design.shape[1] - n_dropped], Binomial(), var_weights=trials).fit().mu
            )
        chance = chance.clip(1e-12, 1 - 1e-12)
        return float(trials @ (xlogy(passed, chance) + xlogy(1 - passed, 1 - chance)))

    full, uniform, matched, null = map(log_likelihood, range(4))
    chi2, n = max(2 * (full - matched), 0), counts.sum()
    nagelkerke = (np.exp(2 * (null - matched) / n) - np.exp(2 * (null - full) / n)) / -np.expm1(2 * null / n)
    parts = chdtrc(1, np.maximum([2 * (uniform - matched), 2 * (full - uniform)], 0))
    return dict(zip(names, (chi2, chdtrc(2, chi2), *parts, nagelkerke), strict=True))
