"""The changes that may lower a bill. Each is only a guess until `trials` has run it."""
