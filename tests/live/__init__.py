"""Tests of podplan's work with real clusters."""
