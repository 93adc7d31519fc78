"""The error that a user can put right."""


class UserError(Exception):
    """Its message is one line that names the cause and, where there is one, the fix."""
