"""Training one model on one problem."""

PROBE = "widthlab.training.probe:measure"
"""Named, not imported: only runs that ask for curvature depend on its code."""
CURVATURE = ("loss_hessian_max", "hessian_converged", "mean_gradient_sq", "distance_from_init")
