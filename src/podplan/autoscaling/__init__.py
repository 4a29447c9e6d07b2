"""Node pools, the autoscalers that add and remove their nodes, and the descheduler."""
