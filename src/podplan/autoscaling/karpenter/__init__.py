"""Karpenter: it launches the cheapest nodes that hold the waiting pods, and replaces nodes with cheaper ones."""

from podplan.autoscaling.karpenter.autoscaler import Karpenter

__all__ = ["Karpenter"]
