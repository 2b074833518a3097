"""Slopes and verdicts on made-up measurements, so that each outcome is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from widthlab.studies.theory.analysis.checks import Measurements
from widthlab.studies.theory.analysis.slopes import THEORY_SLOPES, fit_slopes
from widthlab.studies.theory.analysis.table import by_point
from widthlab.studies.theory.analysis.verdicts import verdicts

WIDTHS = (16, 64, 256, 1024)
LABELS = {"problem": "p", "model": "fno", "activation": "tanh", "first_layer": "width"}


def table(seeds=3, **laws):
    """Each law is a number, or a function of the width and the seed."""
    rows = [
        (width, seed, quantity, law(width, seed) if callable(law) else law)
        for quantity, law in laws.items()
        for width in WIDTHS
        for seed in range(seeds)
    ]
    frame = pd.DataFrame(rows, columns=["width", "seed", "quantity", "value"])
    return frame.assign(**LABELS, dft="unitary", step=0, layer="", converged=True)


def measured(rows):
    points = by_point(rows)
    return Measurements(points, fit_slopes(points))


def power_law(*exponents):
    return table(len(exponents), predictor_hessian=lambda width, seed: 3 * width ** exponents[seed])


def hessian_fit(rows):
    return measured(rows).slopes.set_index("quantity").loc["predictor_hessian"]


def test_slope_and_interval_over_seeds():
    exponents = (-0.4, -0.5, -0.66)
    fit, interval = hessian_fit(power_law(*exponents)), stats.ttest_1samp(exponents, 0)
    assert (fit.slope, fit.factor) == pytest.approx((np.mean(exponents), 3))
    assert (fit.low, fit.high) == pytest.approx(tuple(interval.confidence_interval()))


def test_an_unconverged_value_is_never_fitted():
    rows = power_law(-0.5, -0.5)
    rows.loc[rows.width == 1024, ["value", "converged"]] = 1e9, False
    assert hessian_fit(rows).slope == pytest.approx(-0.5)
    rows.loc[rows.width == 256, "converged"] = False
    assert np.isnan(hessian_fit(rows).slope)


@pytest.mark.parametrize(
    ("exponents", "expected"),
    [
        ((-0.5, -0.51, -0.49), "holds"),
        ((-1.0, -1.01, -0.99), "holds"),
        ((0.0, 0.01, -0.01), "fails"),
        ((-0.2, -0.5, -0.8), "undecided"),
        ((-0.5,), "undecided"),
    ],
)
def test_order(exponents, expected):
    assert measured(power_law(*exponents)).order("predictor_hessian", "H").verdict == expected


@pytest.mark.parametrize(("broken", "expected"), [(0, "holds"), (1, "undecided"), (3, "fails")])
def test_a_likely_bound_may_be_broken_as_often_as_stated(broken, expected):
    rows = table(
        weight_over_bound=lambda width, seed: 1.1 if seed < broken else 0.9,
        failure_probability=0.25,
    )
    assert measured(rows).likely_bound("weight_over_bound", "W").verdict == expected


@pytest.mark.parametrize(
    ("decrease", "expected"), [(3, "holds"), (1.5, "undecided"), (0.5, "fails")]
)
def test_contraction(decrease, expected):
    rows = table(decrease=decrease, promised_decrease_lower=1, promised_decrease_upper=2)
    assert measured(rows).contraction().verdict == expected


@pytest.mark.parametrize(
    ("plug_in", "expected"), [(-1, "undecided"), (0.5, "holds"), (1.5, "undecided"), (3, "fails")]
)
def test_convexity(plug_in, expected):
    rows = table(alpha_plug_in=plug_in, alpha_lower=1, alpha_upper=2, **{"secant_0.001": 2})
    assert measured(rows).convexity().verdict == expected


def test_every_statement_has_a_row_and_none_holds_unmeasured():
    found = verdicts(measured(table(loss=1.0)))
    numbers = {"Theorem": "12345", "Proposition": "13", "Lemma": "34567", "Remark": "457"}
    named = {f"{word} {n}" for word, each in numbers.items() for n in each}
    assert named <= set(found.claim.str.split(",").str[0])
    assert set(found.verdict.dropna()) == {"undecided"}
    assert set(found.consistency_check.dropna()) == {"open"}


def test_what_cannot_fail_is_a_consistency_check_without_a_verdict():
    found = verdicts(measured(table(loss=1.0))).set_index("claim")
    assert (found.verdict.isna() == found.consistency_check.notna()).all()
    assert set(found.index[found.verdict.isna()]) == {
        *("Theorem 1", "Proposition 1", "Proposition 3", "Assumptions 2, 5", "Assumptions 3, 6"),
        *("Theorem 2, its α", "Theorem 3, its β", "Theorem 4, its α", "Theorem 5, its β"),
    }


def test_every_statement_with_a_verdict_can_fail():
    growing = dict.fromkeys(
        [*THEORY_SLOPES, "hidden_radius"]
        + [f"{part}_over_bound" for part in ("weight", "output", "jacobian")],
        lambda width, seed: width * (1 + 0.01 * seed),
    )
    rows = table(**growing, printed_gradient_bound=1, failure_probability=0.01)
    cases = [rows, rows.assign(model="don"), rows.assign(dft="literal")]
    found = verdicts(measured(pd.concat(case.assign(step=n) for case in cases for n in (0, 1))))
    assert found.verdict.dropna().tolist() == ["fails"] * 14
