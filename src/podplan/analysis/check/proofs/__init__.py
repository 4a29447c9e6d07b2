"""Proves simple outcomes from the bounds that filters give, so that no search or trial is needed."""
