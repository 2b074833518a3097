"""The data layout, its splits and checks, and the ways to fill it."""
