"""Runs a control plane: loads it, connects its controllers, applies manifests and advances the clock."""
