"""The picture of a cluster, which the reports and the sandbox's page share."""
