"""A real cluster's API: read into objects and snapshots, or served by podplan's scheduler."""
