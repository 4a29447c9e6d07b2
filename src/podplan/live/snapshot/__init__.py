"""Reads a real cluster's objects, and writes them as a snapshot."""
