"""Gang scheduling: pods that start together or not at all."""
