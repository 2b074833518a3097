"""A width study's figures."""
