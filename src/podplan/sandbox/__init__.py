"""`podplan serve`: the Kubernetes API over a simulated cluster.

`server` listens, `guard` checks each request, and `app` routes it to `rest`, `discovery` or `ui`. They all work on one
`session`, which runs the cluster's clock and publishes its changes.
"""
