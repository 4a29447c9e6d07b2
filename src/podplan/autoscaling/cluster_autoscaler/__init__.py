"""The cluster autoscaler: node groups that grow by copies of a template node, and shrink by whole nodes."""
