"""The errors that users see."""

from fakesent_tf.core.messages import printable


class FakesentError(Exception):
    """A problem that the user can put right. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return printable(super().__str__())


class SettingsError(FakesentError, ValueError):
    """A flag or keyword has an impossible value, or two of them contradict each other."""


class InputError(FakesentError, ValueError):
    """A corpus, vector file, data set or model can't be read."""


class NewerReleaseError(InputError):
    """Something that was stored holds what only a later release knows."""

    def __str__(self) -> str:
        return f"{super().__str__()}, so a newer release wrote it. Upgrade fakesent-tf."


class FetchError(FakesentError):
    """A Hugging Face model is neither in the local cache nor to be had from the hub."""
