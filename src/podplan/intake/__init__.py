"""Files and streams to objects, with their file and line; the built-in cluster; node groups."""
