"""`podplan cost`: the bill, the cheapest fleet, and savings that were tried."""
