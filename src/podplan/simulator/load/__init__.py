"""Builds a control plane from a dump, and infers what the dump leaves out."""
