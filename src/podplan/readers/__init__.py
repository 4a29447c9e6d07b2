"""Reads manifests, cluster dumps and node groups into objects, keeping each one's file and line for error messages."""
