"""The admission plugins that bear on placement, one to a file."""
