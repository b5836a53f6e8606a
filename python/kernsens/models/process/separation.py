"""Finds sets of inputs that don't interact, so that the output is a sum of a part for each.

A sum of parts in few inputs takes far fewer runs to learn than one function of them all.
"""

import numpy as np

from kernsens import _core
from kernsens._base.types import Floats, Indices
from kernsens.models.process.covariance import radials
from kernsens.models.process.likelihood import Fit

_POINTS = 64  # at which interactions are measured


def separations(fit: Fit) -> list[Indices]:
    """Ways to number each feature's part, from joining ever weaker interactions; coarsest first."""
    starts, rate_of = fit.likelihood.first_features, fit.likelihood.rate_of
    strengths = np.add.reduceat(np.add.reduceat(_interactions(fit), starts), starts, axis=1)
    part, ways = np.arange(len(starts)), []
    pairs = np.triu_indices(len(starts), 1)
    for i, j in np.transpose(pairs)[np.argsort(-strengths[pairs])].tolist():
        if part[i] != part[j]:
            ways.append(np.unique(part, return_inverse=True)[1][rate_of])
            part[part == part[j]] = part[i]
    return ways[::-1]


def _interactions(fit: Fit) -> Floats:
    """(features, features): the mean's mixed second derivatives, times the features' spreads."""
    u, bend = fit.sites.points, radials(fit.settings.matern_share)[2:]
    gaps = u[:_POINTS, None] - u
    pulls = _core.radial(bend, u[:_POINTS], u)[0] * fit.weights
    hessians = (gaps * pulls[..., None]).mT @ gaps
    return np.asarray(np.square(hessians).mean(axis=0) * np.outer(u.var(axis=0), u.var(axis=0)))
