"""A model of how Kubernetes places pods."""
