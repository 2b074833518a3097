import pandas as pd
import pytest
from report.summaries import results, seeds

from widthlab.studies.width.analysis.answer import Answer, answer_table, answers
from widthlab.studies.width.report import sentences

WIDE_SCATTER = (0.5, 1, 2)
EMPTY_GAIN = "did not give a much better operator"
LOST = ["diverged", "collapsed", "failed"]


def said(*groups, **facts):
    answer = Answer(results(*groups, **facts))
    return " ".join(map(" ".join, sentences.findings(answer) + sentences.warnings(answer)))


def row(*groups, **facts):
    return answer_table(results(*groups, **facts)).iloc[0]


def test_clear_gains_are_told_with_their_intervals_and_without_warnings():
    groups = seeds(4, 1e-2, 0.4), seeds(16, 1e-3, 0.2), seeds(64, 1e-4, 0.1)
    text, found = said(*groups), row(*groups)
    assert "Wider lowered the training loss" in text
    assert "Wider lowered the validation error" in text
    assert "The ratio is 0.25 (95% interval 0.234 to 0.268)" in text
    assert "The narrowest width within 10% of the best is m = 64" in text
    assert "Nothing wider was run" in text
    assert not any(doubt in text for doubt in ("Cannot", EMPTY_GAIN, "at least as well", "worse"))
    assert found[:8].to_dict() == {
        **{"problem": "antiderivative", "model": "don", "wider": "lower", "width": 64},
        **{"limited_by": "cannot tell", "best": "don"},
        **{"test_rel_l2": pytest.approx(0.097), "file": "don-default-64-0.nc"},
    }
    assert not found.filter(like="doubt").any()


@pytest.mark.parametrize(
    ("scatter", "reason"), [((1,), "there is only one seed"), (WIDE_SCATTER, "the seeds")]
)
def test_one_seed_or_scattered_ones_cannot_tell(scatter, reason):
    groups = seeds(4, 2e-3, 0.2, scatter=scatter), seeds(16, 1e-3, 0.1, scatter=scatter)
    text, found = said(*groups), row(*groups)
    assert text.count("Cannot tell") == text.count(f"since {reason}") == 3
    assert "Wider lowered" not in text
    assert (found.wider, found.width, found.ratio) == ("cannot tell", 16, pytest.approx(0.5))
    assert found.wider_doubt in text
    assert found.width_doubt.startswith(reason)


def test_no_change_is_a_verdict():
    groups = seeds(4, 1e-3, 0.1), seeds(16, 1e-3, 0.0999)
    assert "Wider did not change the validation error by more than 10%" in said(*groups)
    assert row(*groups)[["wider", "width", "width_doubt"]].tolist() == ["no change", 4, ""]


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
    assert f"with a test error of {error}%" in text
    assert "Wider lowered the validation error" in text
    assert "On the test functions, wider raised the error" in text


def test_a_wider_width_that_may_be_far_better_is_not_ruled_out():
    text = said(seeds(4, 1e-3), seeds(16, 1e-3, scatter=WIDE_SCATTER))
    assert "the seeds do not rule out m = 16" in text


def test_nothing_is_chosen_without_validation_functions():
    groups = [
        seeds(m, 1 / m, 1 / m, variant=f"r{r}", learning_rate=r) for m in (4, 8) for r in (1, 2)
    ]
    text, found = said(*groups, validation_functions=0), row(*groups, validation_functions=0)
    assert "Cannot choose a width: there are no validation functions" in text
    assert "Cannot choose a variant" in text
    assert "On the test functions the ratio is 0.5" in text
    assert "best rate" not in text
    assert found.wider == "cannot tell"
    assert pd.isna(found.width)


def test_a_lower_loss_without_a_better_operator_is_named_between_any_two_widths():
    text = said(seeds(4, 1e-2, 0.4), seeds(16, 1e-3, 0.1), seeds(64, 1e-6, 0.2))
    assert "Wider lowered the validation error" in text
    assert "The widest did worse than m = 16" in text
    assert f"{EMPTY_GAIN}: from m = 16 to m = 64" in text


def test_a_lower_loss_without_a_better_operator_is_named_between_variants():
    decayed = seeds(4, 1e-12, 0.12, variant="decayed", schedule="cosine")
    text = said(seeds(4, 1e-6, 0.1, variant="plain"), decayed)
    assert f"{EMPTY_GAIN}: from “plain” at m = 4 to “decayed” at m = 4" in text
    assert "The best variant is “plain”" in text


@pytest.mark.parametrize("status", LOST)
def test_one_lost_seed_of_three_cannot_tell_and_says_why(status):
    groups = seeds(2, 1e-2, 0.34), seeds(8, 1e-4, 0.13, scatter=(status, 1, 1.03))
    text, found, reason = said(*groups), row(*groups), f"1 of 3 runs {status} at m = 8"
    assert text.count("Cannot tell") == text.count(f"since {reason}.") == 3
    assert "m = 2." not in text
    assert f"Of 6 runs, 1 {status}." in text
    assert (found.wider, found.wider_doubt, found.width_doubt) == ("cannot tell", reason, reason)
    assert (found.width, found.file) == (8, "don-default-8-1.nc")


@pytest.mark.parametrize("status", LOST)
def test_a_lost_width_carries_no_verdict_and_the_others_are_still_compared(status):
    lost = seeds(64, 1, scatter=[status] * 3)
    text = said(seeds(4, 1e-2, 0.4), seeds(16, 1e-3, 0.2), lost)
    assert "Wider raised" not in text
    assert f"{status} at m = 64." in text
    assert "from m = 4 to 16, where every run is ok, is 0.5 " in text
    assert f"Cannot choose a width: 3 of 3 runs {status}" in said(lost)


@pytest.mark.parametrize(
    ("fno", "verdict"),
    [
        ((0.5, 0.51, 0.52), "The best model is FNO."),
        ((0.4, 0.9, 2), "Cannot tell which model is best, since the seeds do not rule out DON."),
    ],
)
def test_the_best_model_has_the_lowest_validation_error_at_any_of_its_own_widths(fno, verdict):
    found = results(
        seeds(64, 1e-3, test=0.001, validation=0.1),
        seeds(4, 1e-3, test=0.9, validation=0.1, scatter=fno, model="fno"),
        seeds(8, 1e-3, test=0.9, validation=0.3, model="fno"),
    )
    assert sentences.best_model(answers(found)["antiderivative"])[0] == verdict
    assert answer_table(found).best.tolist() == ["fno", "fno"]


def test_baselines_that_do_as_well_are_named():
    assert "A linear map" in said(seeds(4, 1e-3, 0.1), linear_scaled_rmse=0.05)
    assert "Predicting the mean" in said(seeds(4, 1e-3, 1.2))


def test_each_width_is_compared_at_the_rate_with_its_lowest_validation_error():
    fast, slow = {"variant": "a", "learning_rate": 1e-2}, {"variant": "b", "learning_rate": 1e-4}
    answer = Answer(
        results(
            seeds(4, 1e-2, test=0.3, validation=0.3, **fast),
            seeds(16, 1, scatter=["diverged"] * 3, **fast),
            seeds(4, 1e-5, test=0.01, validation=0.6, **slow),
            seeds(16, 1e-3, test=0.1, validation=0.1, **slow),
            seeds(4, 1, 0.8, variant="gd", optimiser="gd"),
            seeds(16, 1, 0.8, variant="gd", optimiser="gd"),
        )
    )
    effects = dict(sentences.series_table(answer)[["Variant", "Wider: validation error"]].values)
    assert effects == {"best rate": "lower", "gd": "no change", "a": "cannot tell", "b": "lower"}
    assert "10⁻² at m = 4, 10⁻⁴ at m = 16" in sentences.findings(answer)[-1][1]
    assert (answer.choice.run.variant, answer.choice.run.width) == ("b", 16)
