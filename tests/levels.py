"""What tests of the level of a p-value share."""

import warnings

import numpy as np

import kernsens as ks


def total_pvalues(X, Y, **options):
    """(outputs, inputs). Some outputs may show no dependence, which is no matter."""
    options |= {"per_output": True, "stderr": False, "check_independence": False, "rng": 0}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*not positive", ks.KernsensWarning)
        return ks.hsic_anova(X, Y, **options).total_order_pvalue


def rejections(pvalues, level):
    """As a multiple of the level."""
    return np.mean(np.asarray(pvalues) <= level) / level
