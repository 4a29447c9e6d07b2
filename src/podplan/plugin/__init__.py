"""Users' own scheduler plugins and check rules: their interface, and how they are loaded and run."""
