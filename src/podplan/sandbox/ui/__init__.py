"""The sandbox's page. Its routes serve that page alone, and are no public interface."""

from podplan.sandbox.ui.endpoints import routes

__all__ = ["routes"]
