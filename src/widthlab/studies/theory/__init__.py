"""The theory study: the paper's theorems, measured on the networks that they describe."""
