"""From a width study's runs to its tables and verdicts."""
