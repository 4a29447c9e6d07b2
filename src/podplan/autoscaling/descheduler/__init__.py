"""The descheduler, as of kubernetes-sigs/descheduler 0.36."""
