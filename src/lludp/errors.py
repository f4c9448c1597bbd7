"""The errors that lludp raises on purpose. Each message is one line that names the cause."""


class Error(Exception):
    """The base of them all."""


class CaptureError(Error):
    """The input is missing, empty, no capture, or several captures that overlap."""


class FormatError(Error):
    """A template, a channel map, a scene file or a rules file cannot be read."""


class LimitError(Error):
    """The input is larger than one of the `Limits` allows."""


class OptionError(Error, ValueError):
    """An argument has a value that makes no sense."""


class ExportError(Error):
    """The output could not be written."""
