"""A simulated front page, served by the ranking API's own code, with the dashboard on it."""
