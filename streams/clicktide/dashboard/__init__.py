"""The editors' dashboard: a static page that draws the server's stream of records."""

from clicktide.dashboard.routes import MOMENTS, add_dashboard

__all__ = ["MOMENTS", "add_dashboard"]
