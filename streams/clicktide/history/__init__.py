"""The whole pipeline over history, with no broker: replay and tuning."""
