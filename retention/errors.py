"""The one exception that is meant for people."""


class Refused(Exception):
    """A request that was not carried out. The message names the cause, and is shown as it is."""
