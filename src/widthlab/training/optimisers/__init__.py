"""The optimisers. A new one is one file and one line in this table."""

OPTIMISERS = {
    "adam": "widthlab.training.optimisers.adam:Adam",
    "gd": "widthlab.training.optimisers.gd:GradientDescent",
    "soap": "widthlab.training.optimisers.soap:Soap",
}
