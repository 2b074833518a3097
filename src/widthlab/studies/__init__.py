"""From a config to the jobs, tables, figures and report of a study."""
