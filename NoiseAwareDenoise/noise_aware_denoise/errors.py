"""The one exception that users are meant to see."""


class DenoiseError(Exception):
    """Something is wrong with the input. The message names the cause and the remedy."""
