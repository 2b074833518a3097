"""Jobs, fingerprints and hardware. Nothing here knows a model or a study."""
