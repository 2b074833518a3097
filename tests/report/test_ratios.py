import numpy as np
import pandas as pd
import pytest
from scipy import stats

from widthlab.reporting.ratios import Ratio


def ratio(these, those):
    return Ratio.between(*(pd.DataFrame({"e": e, "ok": True}) for e in (these, those)), "e")


def test_the_interval_is_welchs_on_the_logarithms():
    these, those = [0.1, 0.13, 0.2], [0.3, 0.31, 0.5, 0.29]
    welch = stats.ttest_ind(np.log(these), np.log(those), equal_var=False)
    assert ratio(these, those).ends == pytest.approx(np.exp(welch.confidence_interval()))
    assert ratio(these, those).value == pytest.approx(stats.gmean(these) / stats.gmean(those))


def share_told_lower(true_ratio, seeds):
    draws = np.random.default_rng(0).lognormal(0, 0.2, (200, 2, seeds))
    return np.mean([ratio(true_ratio * these, those).effect == "lower" for these, those in draws])


def test_more_seeds_give_more_power_and_no_more_false_verdicts():
    three, six, twelve = (share_told_lower(0.7, seeds) for seeds in (3, 6, 12))
    assert three < six < twelve
    assert twelve > 0.95
    assert max(share_told_lower(1, seeds) for seeds in (2, 12)) < 0.05


@pytest.mark.parametrize(
    ("these", "effect"),
    [
        ([0.5, 0.51, 0.52], "lower"),
        ([2, 2.1, 2.2], "higher"),
        ([0.999] * 3, "no change"),
        ([0.7, 1, 1.4], "cannot tell"),
        ([0.1], "cannot tell"),
        ([0.1, 0.1, np.inf], "cannot tell"),
    ],
)
def test_effects(these, effect):
    assert ratio(these, [1, 1, 1]).effect == effect
