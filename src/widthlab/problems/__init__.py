"""The data that a study learns from. A new equation is one file and one line in this table."""

EQUATIONS = {
    "antiderivative": "widthlab.problems.antiderivative:Antiderivative",
    "diffusion_reaction": "widthlab.problems.diffusion_reaction:DiffusionReaction",
    "burgers": "widthlab.problems.burgers:Burgers",
    "cosines": "widthlab.problems.cosines:Cosines",
}
