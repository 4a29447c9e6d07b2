"""The sandbox's page. Its routes serve that page alone, and are not a public interface."""
