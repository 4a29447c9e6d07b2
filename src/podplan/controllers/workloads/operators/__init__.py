"""Stand-ins for the operators that make pods from custom resources: one adapter each, and a shared controller."""
