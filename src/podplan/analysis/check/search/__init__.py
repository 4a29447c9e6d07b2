"""Searches the ways in which ties can fall. `exploration` is the entry point; docs/search.md gives the method."""
