"""The error that users see."""


class InputError(ValueError):
    """Something that the user can put right. The message names the place and the remedy."""
