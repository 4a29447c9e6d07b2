"""A control plane in memory: the store, the virtual clock, the write path and the controllers."""
