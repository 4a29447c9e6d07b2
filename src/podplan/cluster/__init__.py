"""The state of a control plane in memory: the store, the work queue and the seeded choices."""
