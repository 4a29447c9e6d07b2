"""What podplan learns from a dump of a production cluster, and assumes of the pods that it adds."""
