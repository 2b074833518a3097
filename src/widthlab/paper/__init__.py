"""The paper's settings, claims and numbered figures."""
