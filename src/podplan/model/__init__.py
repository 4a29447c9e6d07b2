"""Typed, immutable Kubernetes objects and the arithmetic on them. No I/O."""
