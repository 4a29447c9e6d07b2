"""Parsers for the text of a step: shell lines, flags and selectors."""
