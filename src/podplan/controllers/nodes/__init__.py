"""The kubelets, and the controllers that taint unhealthy nodes and evict their pods."""
