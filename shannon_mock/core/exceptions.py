"""Errors in the use of the mock, as opposed to the API errors that it simulates."""


class MockError(Exception):
    """A request that the mock is not configured to answer. The client gets a 400 of type `mock_error`."""


class InvalidInput(ValueError):  # noqa: N818 - a released name
    """An invalid scenario, config file or control API call.

    Attributes:
        mistakes: One `location: message` string for each error in the input.
    """

    def __init__(self, *error_messages: str) -> None:
        super().__init__("\n".join(error_messages))
        self.mistakes = error_messages
