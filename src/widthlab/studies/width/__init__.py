"""The width study: a grid of training runs, and what width bought in it."""
