"""The real Kubernetes programs, and the ways in which the tests hold podplan to them."""
