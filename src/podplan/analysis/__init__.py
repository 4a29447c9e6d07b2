"""Answers, as plain results. Nothing here prints."""
