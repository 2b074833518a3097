"""Matrix-free curvature of any torch model and loss."""

from widthlab.curvature.cone import cone_curvature, mean_gradient, mean_gradient_sq
from widthlab.curvature.hessian import Hessian
from widthlab.curvature.lanczos import Estimate, top_eigenvalue

__all__ = [
    "Estimate",
    "Hessian",
    "cone_curvature",
    "mean_gradient",
    "mean_gradient_sq",
    "top_eigenvalue",
]
