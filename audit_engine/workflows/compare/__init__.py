"""Which model to trust: several on the same cases, from their audits or their predictions."""
