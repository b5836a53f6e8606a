"""One call of each kind, large enough to be cut into several tasks."""

import numpy as np

import kernsens as ks

_rng = np.random.default_rng(0)
X = _rng.random((2500, 12))
y = np.sin(5 * X[:, 0]) + X[:, 1] * X[:, 2]
G = np.column_stack([5 * np.cos(5 * X[:, 0]), X[:, 2], X[:, 1], np.zeros((2500, 9))])
NOISY = y + 0.05 * _rng.normal(size=2500)  # a fit to exact runs ends in their rounding errors
FEATURES = ks.FourierFeatures.sample(12, 150, rng=0)


def _predictions(model, **options):
    return [model.eigenvalues, model.predict(np.tile(X, (20, 1)), **options)]


CALLS = {
    "gram": lambda **o: [ks.gram(ks.Matern(), X[:, :2], **o)],
    "factored": lambda **o: [(r := ks.hsic(X, y, **o)).r2, r.pvalue],
    "pairwise": lambda **o: [ks.hsic(X, X[:, :5], kernel=ks.Laplace(), **o).r2],
    "permutation": lambda **o: [ks.hsic(X[:600], y[:600], test="permutation", rng=0, **o).pvalue],
    "anova": lambda **o: [(r := ks.hsic_anova(X, y, **o)).total_order, r.total_order_stderr],
    "blocks": lambda **o: [ks.hsic_anova(X, y, block_size=500, **o).total_order_pvalue],
    "per_output": lambda **o: [ks.hsic_anova(X, X[:, :5], per_output=True, **o).total_order],
    "shapley": lambda **o: [ks.hsic_shapley(X, y, **o).shapley],
    "interactions": lambda **o: [ks.hsic_interactions(X, y, **o).index],
    "modes": lambda **o: [ks.dependence_spectrum(X, y, **o).share],
    "pseudo-gradients": lambda **o: [FEATURES.pseudo_gradients(X, G, **o)],
    "bootstrap": lambda **o: [ks.active_subspace(X, y, G, bootstrap=20, **o).eigenvalue_intervals],
    "linear": lambda **o: _predictions(ks.active_subspace(X, y, G, dim=1, **o), **o),
    "emulator": lambda **o: [
        (m := ks.emulate(X[:90, :3], X[:90, 1:3] * NOISY[:90, None], **o)).cv_error_per_output,
        *m.predict(X[:, :3], True, **o),
        m.gradient(X[:, :3], **o),
    ],
    "dimension": lambda **o: [
        (m := ks.active_subspace(X[:500], NOISY[:500], G[:500], **o)).dim,
        m.cv_error,
    ],
    "aligned": lambda **o: _predictions(
        ks.nonlinear_active_subspace(X, y, G, features=FEATURES, ridge=1e-3, **o), **o
    ),
}


def same_bits(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))
