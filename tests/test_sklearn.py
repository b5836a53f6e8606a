import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernsens as ks
from kernsens.sklearn import (
    ActiveSubspaceRegressor,
    EmulatorRegressor,
    HSICSelector,
    NonlinearActiveSubspaceRegressor,
)
from kernsens.testfunctions import piston

X = pd.DataFrame(piston.sample(300, 0), columns=piston.names)
y, G = piston(X), piston.gradient(X)


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks(
    [
        HSICSelector(),
        EmulatorRegressor(),
        ActiveSubspaceRegressor(),
        NonlinearActiveSubspaceRegressor(n_features=20, lengthscale=2.0, ridge=1e-6),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("method", "function"), [("hsic", ks.hsic), ("anova", ks.hsic_anova)])
def test_the_selector_keeps_names(method, function):
    pipeline = make_pipeline(HSICSelector(method, fwer=0.01), Ridge()).fit(X, y)
    assert list(pipeline[0].get_feature_names_out()) == function(X, y).selected(fwer=0.01)


def test_gradients_reach_fit_through_a_pipeline():
    pipeline = make_pipeline(ActiveSubspaceRegressor(2)).fit(
        X, y, activesubspaceregressor__gradients=G
    )
    assert np.array_equal(pipeline.predict(X), ks.active_subspace(X, y, G, dim=2).predict(X))
    with sklearn.config_context(enable_metadata_routing=True):
        reducer = NonlinearActiveSubspaceRegressor(n_features=100).set_fit_request(gradients=True)
        assert (
            cross_val_score(make_pipeline(reducer), X, y, params={"gradients": G}, cv=2).min()
            > 0.99
        )
