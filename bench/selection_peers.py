"""Other ways to select inputs. Each gives the columns, by its own rule for where to stop."""

import contextlib
import io

import numpy as np
import scipy.stats


def t_tests(X, y):
    """Of a linear regression on all inputs, or on each alone if the runs are too few for that."""
    (n, d), x, y = X.shape, X - X.mean(axis=0), y - y.mean()
    if n > d + 10:
        inverse = np.linalg.pinv(x.T @ x)
        slopes = inverse @ x.T @ y
        t = slopes / np.sqrt(inverse.diagonal() * np.square(y - x @ slopes).sum() / (n - d - 1))
        pvalues = 2 * scipy.stats.t.sf(np.abs(t), n - d - 1)
    else:
        pvalues = scipy.stats.pearsonr(x, y[:, None], axis=0).pvalue
    return np.flatnonzero(
        scipy.stats.false_discovery_control(np.nan_to_num(pvalues, nan=1)) <= 0.05
    )


def lasso(X, y):
    from sklearn.linear_model import LassoCV

    return np.flatnonzero(LassoCV(cv=5, tol=1e-3).fit(scipy.stats.zscore(X), y).coef_)


def sparse_chaos(X, y):
    """Cross-validated matching pursuit on Legendre polynomials: up to quartic, and all pairs.

    An input is selected if its terms hold half a percent of the variance.
    """
    from sklearn.linear_model import OrthogonalMatchingPursuitCV

    u = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1
    alone, (i, j) = np.polynomial.legendre.legvander(u, 4)[..., 1:], np.triu_indices(u.shape[1], 1)
    terms = np.nan_to_num(
        scipy.stats.zscore(np.hstack([alone.reshape(len(u), -1), u[:, i] * u[:, j]]))
    )
    shares = OrthogonalMatchingPursuitCV(max_iter=min(len(u) // 2, 40)).fit(terms, y).coef_ ** 2
    totals, pairs = shares[: alone[0].size].reshape(-1, 4).sum(axis=1), shares[alone[0].size :]
    totals += np.bincount(np.append(i, j), np.tile(pairs, 2))
    return np.flatnonzero(totals > 0.005 * y.var())


def boosting(X, y):
    """The inputs more important than every one of as many shuffled copies."""
    from sklearn.ensemble import GradientBoostingRegressor

    both = np.hstack([X, np.random.default_rng(0).permuted(X, axis=0)])
    trees = GradientBoostingRegressor(n_estimators=60, max_features=0.3, random_state=0)
    real, shuffled = np.split(trees.fit(both, y).feature_importances_, 2)
    return np.flatnonzero(real > shuffled.max())


def hsic_lasso(X, y, count):
    """It has no rule to stop by, so it is told how many inputs the model has."""
    from pyHSICLasso import HSICLasso

    model = HSICLasso()
    with contextlib.redirect_stdout(io.StringIO()):
        model.input(X, y)
        model.regression(count, B=0 if len(y) <= 300 else 20, n_jobs=1)
    return np.array(model.get_index())
