"""The only place that runs the audited model in bulk."""
