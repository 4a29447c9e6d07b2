"""The descheduler, as of kubernetes-sigs/descheduler 0.36."""

EVENT_SOURCE = "sigs.k8s.io.descheduler"
POLICY_KIND = "DeschedulerPolicy.descheduler"
