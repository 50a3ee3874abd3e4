"""The exceptions, which the native module raises too."""


class Error(Exception):
    """graphir refused: a bad model, pass list, rule or edit. The message names the cause."""

    __module__ = "graphir"


class StaleHandleError(Error):
    """A node, value or graph was used after it had been erased."""

    __module__ = "graphir"
