"""What all results share, and their plots."""

import dataclasses
import io
import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import kernsens as ks
from kernsens import plot

HOSTILE = ["$\\frac{$", "<script>", "a\x1b[31m"]
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(-1, 1, (400, 100)), columns=[*HOSTILE, *map(str, range(97))])
y = pd.Series(X.iloc[:, 0] + X.iloc[:, 1] ** 2 + X.iloc[:, 2], name="$_$")
G = np.pad(np.column_stack([np.ones(400), 2 * X.iloc[:, 1], np.ones(400)]), ((0, 0), (0, 97)))
RESULTS = {
    "screen": lambda: ks.screen(X[:80], y[:80]),
    "convergence": lambda: ks.screen(X[HOSTILE][:40], y[:40]).convergence(),
    "hsic": lambda: ks.hsic(X, y, target=lambda y: y**3),
    "per output": lambda: ks.hsic(X, X[HOSTILE], per_output=True),
    "anova": lambda: ks.hsic_anova(X, y, target=ks.Exceedance(0)),
    "pairs": lambda: ks.hsic_interactions(X, y),
    "subsets": lambda: ks.hsic_interactions(X[HOSTILE], y, "all"),
    "shapley": lambda: ks.hsic_shapley(X, y),
    "modes": lambda: ks.dependence_spectrum(X, y),
    "spectrum": lambda: ks.kernel_spectrum(ks.Matern(), y),
    "emulator": lambda: ks.emulate(X[HOSTILE][:60], y[:60]),
    "emulator of several": lambda: ks.emulate(X[HOSTILE][:60], X[HOSTILE][:60] ** 2),
    "sobol": lambda: RESULTS["emulator"]().sobol(),
    "effects": lambda: RESULTS["emulator"]().effects(),
    "risk": lambda: RESULTS["emulator"]().exceedance(1, {"<script>": 0.5}),
    "optimum": lambda: RESULTS["emulator"]().minimize(),
    "one variable": lambda: ks.active_subspace(X, y, G, dim=1),
    "two variables": lambda: ks.active_subspace(X, y, G, dim=2),
    "gradients alone": lambda: ks.active_subspace(X, None, G, bootstrap=5),
    "nonlinear": lambda: ks.nonlinear_active_subspace(X[HOSTILE], y, G[:, :3], n_features=30),
}


def axes():
    return Figure().add_subplot()


def labels(ax):
    ax.figure.savefig(io.BytesIO())  # which is when mathtext would fail
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("name", RESULTS)
def test_results_are_frozen_picklable_tables(name):
    result = RESULTS[name]()
    copy = pickle.loads(pickle.dumps(result))
    assert json.loads(json.dumps(copy.to_dict(), allow_nan=False)) == result.to_dict()
    assert all(hasattr(result, key) for key in result.to_dict())
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.n = 0
    assert not any(a.flags.writeable for a in vars(copy).values() if isinstance(a, np.ndarray))
    assert result.to_frame().columns[-1] in repr(result)
    assert "\x1b" not in repr(result)
    assert "<script>" not in result._repr_html_()
    ax = axes()
    assert result.plot(ax) is ax
    assert 0 < len(labels(ax)) <= 21


def test_indices_show_the_largest_first_with_their_intervals():
    result = ks.hsic_anova(X, y)
    ax = plot.indices(result, axes(), most=4)
    top = np.argsort(-result.total_order)[:4]
    assert labels(ax)[-1] == "96 others"
    assert [bar.get_width() for bar in ax.patches[:4]] == list(result.total_order[top])
    (left, _), (right, _) = ax.collections[0].get_segments()[0]
    assert right - left == pytest.approx(2 * 1.96 * result.total_order_stderr[top[0]])


def test_the_other_plots():
    result, model = RESULTS["per output"](), RESULTS["gradients alone"]()
    selected = plot.pvalues(result, axes(), output="<script>", fwer=0.001).lines[0]
    assert len(selected.get_xdata()) == 1
    assert labels(plot.indices(result, axes(), output=1))[0] == "<script>"
    assert set(labels(plot.eigenvector(model, axes()))[:2]) == {HOSTILE[0], "a\\x1b[31m"}
    in_order = plot.eigenvector(model, axes(), order="inputs")
    assert labels(in_order)[:3] == [*HOSTILE[:2], "a\\x1b[31m"]
    intervals = [segment[:, 0] for segment in in_order.collections[0].get_segments()]
    assert np.array_equal(intervals[:3], model.eigenvector_intervals[:3, 0])
    assert len(plot.eigenvalues(model, axes()).collections) == 1
    curves = plot.eigenfunctions(ks.Sobolev(2), n_modes=3).lines
    assert np.array_equal(
        curves[2].get_ydata(), ks.Sobolev(2).eigenfunctions(curves[2].get_xdata(), 3)[:, 2]
    )
    with pytest.raises(TypeError, match="only an ActiveSubspace"):
        plot.eigenvector(RESULTS["nonlinear"](), axes())
    plt.close("all")
