"""`podplan scheduler`: binds a real cluster's pods. `runner` elects a leader, which runs the loop in `scheduling`."""
