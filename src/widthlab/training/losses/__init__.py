"""The losses. A new one is one file and one line in this table.

Each takes predictions, targets and weights of shape (row, channel, *point) and returns a mean over
the rows. The weights are 0 at gaps and average 1 over the training set; without gaps they are None.
"""

LOSSES = {
    "mse": "widthlab.training.losses.mse:mse",
    "relative": "widthlab.training.losses.relative:relative",
}
