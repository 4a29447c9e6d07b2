"""`check`: what can go wrong with a change, found by trying it on forks."""
