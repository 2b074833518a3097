"""The data that a study learns from. A new equation is one file and one line in this table."""

EQUATIONS = {
    "antiderivative": "widthlab.data.equations.antiderivative:Antiderivative",
    "diffusion_reaction": "widthlab.data.equations.diffusion_reaction:DiffusionReaction",
    "burgers": "widthlab.data.equations.burgers:Burgers",
    "cosines": "widthlab.data.equations.cosines:Cosines",
}
