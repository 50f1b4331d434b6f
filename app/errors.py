"""The one exception that reaches users."""


class UserError(Exception):
    """Its message is one line that names the cause and holds no secret: show it without a traceback."""
