"""Node pools, and the autoscalers that add nodes to them."""
