"""The theory study's figures. The planner reads this table, so it imports no plotting code."""

from typing import NamedTuple


class Drawing(NamedTuple):
    function: str
    needs: str
    """What the study must have measured: a model, "unitary", "literal" or "descent"."""
    caption: str


_SCALING = (
    "The {}'s quantities against width at initialisation. Each marker is a seed, each line the "
    "mean fit, and the dashed line has the theory's slope at an arbitrary height. That slope is an "
    "upper bound, except that ‖∇Ḡ‖² must fall more slowly than it for α to stay positive."
)
FIGURES = {
    "scaling_don": Drawing("scaling:don", "don", _SCALING.format("DON")),
    "scaling_fno": Drawing("scaling:fno", "fno", _SCALING.format("FNO")),
    "slopes": Drawing("scaling:all_slopes", "unitary", "Every fitted slope, on every problem."),
    "curvature": Drawing(
        "descent:curvature",
        "descent",
        "Restricted strong convexity α and smoothness β along gradient descent. The guarantee "
        "applies where α is above zero.",
    ),
    "contraction": Drawing(
        "descent:contraction",
        "descent",
        "Theorem 1's slack at every checkpoint with α > 0. A dot is the most that it can promise, "
        "and its bar reaches to the least. With α and β measured there, none can lie below the "
        "diagonal.",
    ),
    "distance": Drawing(
        "descent:distance",
        "descent",
        "The radii of the smallest ball around the initialisation that holds each iterate. For the "
        "FNO, ρ is ρ_w + ρ_r. The paper sets no limit on ρ₁.",
    ),
    "literal_dft": Drawing(
        "scaling:literal_dft",
        "literal",
        "A negative control: the FNO with the DFT kernel as printed, beside the unitary one that "
        "the proofs use.",
    ),
}
