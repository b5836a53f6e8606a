"""A category counts as much as a number with the same effect."""

import numpy as np
import pytest

import kernsens as ks
from plain import assert_close

FIELDS = {ks.hsic_anova: "total_order", ks.hsic_shapley: "shapley", ks.hsic_interactions: "index"}


def standardised(x):
    return (x - x.mean()) / x.std()


def study(levels, n=1500, share=None):
    rng = np.random.default_rng(levels)
    x, z = rng.random((2, n))
    s = rng.integers(0, levels, n) if share is None else (rng.random(n) < share) + 0
    terms = np.sqrt([0.7, 0.25, 0.05]) @ [standardised(term) for term in (x, s, z)]
    return x, s, z, terms + 0.5 * standardised(x) * standardised(s)


@pytest.mark.parametrize("function", FIELDS)
@pytest.mark.parametrize("share", [0.5, 0.1])
@pytest.mark.parametrize(
    "kernel", [ks.Sobolev(), ks.Sobolev(2, 3), ks.Gaussian(), ks.Linear(), ks.Distance(0.5)]
)
def test_a_switch_is_the_same_however_it_is_written(function, share, kernel):
    x, s, z, y = study(2, 300, share)
    results = [
        getattr(function({"x": x, "s": switch, "z": z}, y, kernel=kernel), FIELDS[function])
        for switch in (s, s > 0, np.where(s, "fine", "rough"))
    ]
    assert_close(results[1:], [results[0]] * 2)


@pytest.mark.parametrize("levels", [3, 5, 10])
@pytest.mark.parametrize("function", [ks.hsic_anova, ks.hsic_shapley])
def test_more_levels_are_on_the_scale_of_a_number(function, levels):
    x, s, z, y = study(levels)
    number, text = (function({"x": x, "s": c, "z": z}, y) for c in (s, s.astype(str)))
    assert text.weights.tolist() == [1, levels / 8, 1]
    assert getattr(text, FIELDS[function]) == pytest.approx(
        getattr(number, FIELDS[function]), abs=0.08
    )


def test_rare_levels_do_not_inflate_a_switch():
    x, s, z, y = study(2)
    labels = np.r_[np.arange(2, 10), s[8:]].astype(str)
    plain, rare = (ks.hsic_anova({"x": x, "s": c, "z": z}, y).total_order for c in (s, labels))
    assert rare == pytest.approx(plain, abs=0.01)


def test_a_switch_in_a_group_or_a_joint_output():
    x, s, z, y = study(2, 300)
    results = [
        [
            ks.hsic({"x": x, "s": switch, "z": z}, y, groups={"g": ["s", "z"]}).r2,
            ks.hsic({"y": y, "z": z}, {"s": switch, "z": z}).r2,
        ]
        for switch in (s, s > 0, np.where(s, "fine", "rough"))
    ]
    assert_close(results[1:], [results[0]] * 2)
