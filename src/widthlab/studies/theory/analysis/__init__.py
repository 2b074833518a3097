"""From the theory study's measurements to slopes and verdicts."""
