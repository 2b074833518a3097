"""The one error type that users see."""


class WidthlabError(ValueError):
    """Bad input or an unusable file. The message names the cause and is shown without a trace."""
