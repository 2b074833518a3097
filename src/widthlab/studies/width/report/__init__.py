"""A width study's report."""
