"""The networks of the paper's theorems, and the measurements of the theory study."""
