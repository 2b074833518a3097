"""The speed: hand-written gradients and private torch calls live here and nowhere else."""
