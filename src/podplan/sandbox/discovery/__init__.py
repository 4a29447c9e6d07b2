"""What the sandbox tells clients about its API: its version, groups, resources and OpenAPI documents."""
