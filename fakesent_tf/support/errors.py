"""The errors that users see."""


class FakesentError(Exception):
    """A problem that the user can put right. The message names the cause and the remedy."""


class SettingsError(FakesentError, ValueError):
    """A flag or keyword has an impossible value, or two of them contradict each other."""


class InputError(FakesentError, ValueError):
    """A corpus, vector file, data set or model can't be read."""
