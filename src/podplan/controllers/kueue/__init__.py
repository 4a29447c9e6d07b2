"""Kueue, which keeps a Job suspended until its queue has the quota for all its pods."""
