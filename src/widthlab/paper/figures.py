"""The numbers that the paper gives its figures, and the widths that they show."""

LOSSES = {"don": "fig01_don_loss", "fno": "fig02_fno_loss"}
SCHEMATICS = {
    "don": ("fig03_don_schematic", "don_schematic"),
    "fno": ("fig04_fno_schematic", "fno_schematic"),
}
"""Each with its drawing in `widthlab.paper.schematics`."""
SOLUTIONS = {
    ("don", "Antiderivative"): "fig05_don_antiderivative",
    ("fno", "Antiderivative"): "fig06_fno_antiderivative",
    ("don", "DiffusionReaction"): "fig07_don_diffusion_reaction",
    ("fno", "DiffusionReaction"): "fig08_fno_diffusion_reaction",
    ("don", "Burgers"): "fig09_don_burgers",
    ("fno", "Burgers"): "fig10_fno_burgers",
}
"""By model and equation."""
SOLUTION_WIDTHS = [10, 50, 500]
