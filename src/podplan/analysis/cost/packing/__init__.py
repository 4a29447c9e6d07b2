"""Packs pods onto the cheapest nodes, and proves a lower bound. It knows arrays, and nothing of Kubernetes."""
