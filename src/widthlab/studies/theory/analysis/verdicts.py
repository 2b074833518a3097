"""The paper's statements beside their measurements. Only those that could fail get a verdict."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from widthlab.studies.theory.analysis.checks import Check, Measurements, verdict
from widthlab.studies.theory.analysis.slopes import fit_slopes
from widthlab.studies.theory.analysis.table import by_point, collect
from widthlab.studies.theory.settings import TheoryDon, TheoryFno

Statement = tuple[str, str, list[Check]]
_ROUNDING = 1e-12
_CONSISTENCY = {"holds": "passed", "fails": "broken", "undecided": "open"}


def tables(paths: Iterable[Path]) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The measurements in the jobs' files, their slopes and the verdicts."""
    table = collect(paths)
    points = by_point(table)
    slopes = fit_slopes(points)
    return table, slopes, verdicts(Measurements(points, slopes))


def verdicts(measured: Measurements) -> pd.DataFrame:
    """One row per statement, with either a `verdict` or the outcome of a `consistency_check`."""
    unitary = measured.where(dft="unitary")
    don, fno = unitary.where(model=TheoryDon.name), unitary.where(model=TheoryFno.name)
    refutable = _judged(
        *_smoothness(don, fno),
        *_lemmas(don, fno),
        *_remarks(don, fno),
        *_radii(don, fno),
        *_literal_readings(fno, measured.where(dft="literal")),
    )
    certain = _judged(*_at_one_point(unitary, don, fno), *_by_construction(unitary))
    certain["consistency_check"] = certain.pop("verdict").map(_CONSISTENCY)
    return pd.concat([refutable, certain], ignore_index=True)


def _judged(*statements: Statement) -> pd.DataFrame:
    """A statement holds if all of its checks do, and fails if one does."""
    return pd.DataFrame(
        {
            "claim": name,
            "statement": statement,
            "measurement": " ".join(check.measurement for check in checks),
            "verdict": verdict(
                holds=all(check.verdict == "holds" for check in checks),
                fails=any(check.verdict == "fails" for check in checks),
            ),
            "rule": "\n".join(dict.fromkeys(check.rule for check in checks)),
        }
        for name, statement, checks in statements
    )


def _smoothness(don: Measurements, fno: Measurements) -> Iterator[Statement]:
    for name, model, number in [(TheoryDon.title, don, 3), (TheoryFno.title, fno, 5)]:
        yield (
            f"Theorem {number}",
            f"The {name}'s loss is β-smooth, with a β that does not grow with m.",
            [model.order("loss_hessian_max", "λ_max")],
        )


def _at_one_point(both: Measurements, don: Measurements, fno: Measurements) -> Iterator[Statement]:
    """With constants measured at the point itself, these follow from the chain rule."""
    yield (
        "Theorem 1",
        "If α > 0, a step with η = ω/β shrinks the loss gap by 1 − αω(2 − ω)(1 − γ)/β.",
        [both.contraction()],
    )
    for name, model, theorem, proposition, penalty in [
        (TheoryDon.title, don, 2, 1, "2c₁K²/√m"),
        (TheoryFno.title, fno, 4, 3, "c₁/√m"),
    ]:
        yield (
            f"Theorem {theorem}, its α",
            f"The {name}'s loss is restricted strongly convex with α = 2κ²‖∇Ḡ‖² − {penalty}.",
            [model.convexity()],
        )
        share = model["loss_hessian_max"] / model["beta_plug_in"]
        yield (
            f"Theorem {theorem + 1}, its β",
            f"The {name}'s loss is no more curved than the theorem's β.",
            [model.bound(share, "λ_max over the theorem's β")],
        )
        yield (
            f"Proposition {proposition}",
            f"α/β < 1 for the {name}.",
            [
                model.bound(model["alpha_plug_in"] / model["beta_plug_in"], "The theorems' α/β"),
                model.bound(model["alpha_upper"] / model["loss_hessian_max"], "Measured α/λ_max"),
            ],
        )


def _lemmas(don: Measurements, fno: Measurements) -> Iterator[Statement]:
    for number, subject, model in [(3, "each branch or trunk output", don), (4, "the FNO", fno)]:
        yield (
            f"Lemma {number}",
            f"For {subject} f, ‖∇²f‖ ≤ c/√m, and ‖∇f‖ and |f| are bounded.",
            [
                model.order("predictor_hessian", "‖∇²f‖"),
                model.order("predictor_gradient", "‖∇f‖"),
                model.order("predictor_value", "|f|"),
            ],
        )
    for number, statement, quantity in [
        (5, "‖W‖₂ and ‖R‖₂ are at most σ√m + ρ (with Proposition 2).", "weight_over_bound"),
        (6, "The output of layer l has a norm of at most h_l √m.", "output_over_bound"),
        (7, "The Jacobian of each Fourier layer has a norm of at most γ.", "jacobian_over_bound"),
    ]:
        yield f"Lemma {number}", statement, [fno.likely_bound(quantity, "Norm over bound")]


def _remarks(don: Measurements, fno: Measurements) -> Iterator[Statement]:
    def threshold(model: Measurements) -> Check:
        return model.order("curvature_penalty", "The ‖∇Ḡ‖² needed for α > 0")

    def ball(model: Measurements) -> Check:
        return model.order("predictor_hessian_far", "‖∇²f‖ at radius √m/2")

    yield "Remark 4", "A wider DON attains RSC at a smaller ‖∇Ḡ‖².", [threshold(don)]
    yield "Remark 5", "A wider DON keeps its bounds in a larger ball.", [ball(don)]
    yield "Remark 7", "Both are true of a wider FNO.", [threshold(fno), ball(fno)]


def _by_construction(both: Measurements) -> Iterator[Statement]:
    """The networks are built to meet these."""
    yield (
        "Assumptions 2, 5",
        "The activation is 1-Lipschitz and β_φ-smooth.",
        [both.bound(both["activation_slope"], "|φ′|").beside(both["activation_curvature"], "|φ″|")],
    )
    yield (
        "Assumptions 3, 6",
        "Hidden weights have the stated variance; last-layer rows and inputs, the stated norms.",
        [
            both.bound(both["variance_z"].abs(), "Error of the variance, in standard errors", 5),
            both.bound(both["norm_error"], "Error of the norms", _ROUNDING),
        ],
    )


def _radii(don: Measurements, fno: Measurements) -> Iterator[Statement]:
    for name, model, number in [(TheoryDon.title, don, 4), (TheoryFno.title, fno, 7)]:
        later = model.points.step > 0
        radius = model["hidden_radius"] / np.sqrt(model.points.width)
        hidden = model.bound(radius[later], "Hidden layers' distance over √m")
        yield (
            f"Assumption {number}",
            f"The {name}'s iterates stay within a radius ρ, taken as the √m of Remarks 5 and 7.",
            [hidden.beside(model["output_radius"][later], "Last layer's distance")],
        )


def _literal_readings(fno: Measurements, literal: Measurements) -> Iterator[Statement]:
    share = fno["predictor_gradient"] / fno["printed_gradient_bound"]
    yield (
        "Lemma 4, printed constant",
        "‖∇f‖ is at most the bound that ends the proof of equation 41, a sum without the decoder.",
        [fno.bound(share, "‖∇f‖ over that bound")],
    )
    yield (
        "Lemma 4, printed DFT",
        "‖∇²f‖ ≤ c/√m with the non-unitary kernel of section 6. A control: it should fail.",
        [literal.order("predictor_hessian", "‖∇²f‖")],
    )
