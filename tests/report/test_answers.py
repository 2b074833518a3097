import pytest
from report.summaries import NAN, results, seeds

from widthlab.studies.width.report.answers import answer

WIDE_SCATTER = (0.5, 1, 2)
EMPTY_GAIN = "did not give a much better operator"


def said(*groups, **facts):
    found = answer(results(*groups, **facts))
    return " ".join(" ".join(sentence) for sentence in found.sentences + found.warnings)


def test_clear_gains_are_told_without_warnings():
    text = said(seeds(4, 1e-2, 0.4), seeds(16, 1e-3, 0.2), seeds(64, 1e-4, 0.1))
    assert "Wider lowered the training loss" in text
    assert "Wider lowered the test error" in text
    assert "The narrowest width within 10% of the best is m = 64" in text
    assert "Nothing wider was run" in text
    assert not any(doubt in text for doubt in ("Cannot", EMPTY_GAIN, "at least as well", "worse"))


@pytest.mark.parametrize(
    ("scatter", "reason"),
    [((1,), "at least 3 seeds"), ((1, 1.01), "at least 3 seeds"), (WIDE_SCATTER, "ranges overlap")],
)
def test_few_or_scattered_seeds_cannot_tell(scatter, reason):
    text = said(seeds(4, 2e-3, 0.2, scatter=scatter), seeds(16, 1e-3, 0.1, scatter=scatter))
    assert text.count("Cannot tell") == 3
    assert reason in text
    assert "Wider lowered" not in text


def test_one_width_cannot_tell():
    assert said(seeds(4, 1e-3)).count("only one width was run") == 3


@pytest.mark.parametrize(("validation", "chosen", "error"), [(0.109, 16, 50), (0.111, 64, 30)])
def test_the_width_is_chosen_on_validation_and_its_test_error_reported(validation, chosen, error):
    text = said(
        seeds(4, 1e-3, test=0.01, validation=0.5),
        seeds(16, 1e-3, test=0.5, validation=validation, scatter=(1, 1, 1)),
        seeds(64, 1e-3, test=0.3, validation=0.1, scatter=(1, 1, 1)),
    )
    assert f"The narrowest width within 10% of the best is m = {chosen}." in text
    assert f"its test error is {error}%" in text


def test_a_wider_width_with_a_far_better_seed_is_not_ruled_out():
    text = said(seeds(4, 1e-3), seeds(16, 1e-3, scatter=WIDE_SCATTER))
    assert "the seeds do not rule out m = 16" in text


def test_nothing_is_chosen_without_validation_functions():
    groups = [seeds(m, 1 / m, variant=f"r{r}", learning_rate=r) for m in (4, 8) for r in (1, 2)]
    text = said(*groups, validation_functions=0)
    assert "Cannot choose a width: there are no validation functions" in text
    assert "Cannot choose a variant" in text
    assert "best rate" not in text


def test_a_lower_loss_without_a_better_operator_is_named_between_any_two_widths():
    text = said(seeds(4, 1e-2, 0.4), seeds(16, 1e-3, 0.1), seeds(64, 1e-6, 0.2))
    assert "Wider lowered the test error" in text
    assert "The widest did worse than m = 16" in text
    assert f"{EMPTY_GAIN}: from m = 16 to m = 64" in text


def test_a_lower_loss_without_a_better_operator_is_named_between_variants():
    decayed = seeds(4, 1e-12, 0.12, variant="decayed", schedule="cosine")
    text = said(seeds(4, 1e-6, 0.1, variant="plain"), decayed)
    assert f"{EMPTY_GAIN}: from “plain” at m = 4 to “decayed” at m = 4" in text
    assert "One variant is best. “plain”" in text


def test_a_diverged_seed_counts_against_its_width():
    text = said(seeds(4, 1e-2, 0.4), seeds(16, 1e-4, 0.1, scatter=(1, 1, NAN)))
    assert "Wider lowered" not in text
    assert "within 10% of the best is m = 4" in text
    assert "1 of 6 runs diverged" in text
    assert "Wider raised the training loss" in said(seeds(4, 1), seeds(16, 1, scatter=[NAN] * 3))
    assert "a run diverged at every width" in said(seeds(4, 1, scatter=[NAN] * 3))


def test_baselines_that_do_as_well_are_named():
    assert "A linear map" in said(seeds(4, 1e-3, 0.1), linear_rel_l2=0.05)
    assert "Predicting the mean" in said(seeds(4, 1e-3, 1.2))


def test_each_width_is_compared_at_the_rate_with_its_lowest_validation_error():
    fast, slow = {"variant": "a", "learning_rate": 1e-2}, {"variant": "b", "learning_rate": 1e-4}
    found = answer(
        results(
            seeds(4, 1e-2, test=0.3, validation=0.3, **fast),
            seeds(16, 1, scatter=[NAN] * 3, **fast),
            seeds(4, 1e-5, test=0.01, validation=0.6, **slow),
            seeds(16, 1e-3, test=0.1, validation=0.1, **slow),
            seeds(4, 1, 0.8, variant="gd", optimiser="gd"),
            seeds(16, 1, 0.8, variant="gd", optimiser="gd"),
        )
    )
    errors = dict(found.series[["Variant", "Wider: test error"]].values)
    assert errors == {"best rate": "lower", "gd": "cannot tell", "a": "higher", "b": "higher"}
    assert "10⁻² at m = 4, 10⁻⁴ at m = 16" in found.sentences[-1][1]
    assert (found.example.variant, found.example.width) == ("b", 16)
