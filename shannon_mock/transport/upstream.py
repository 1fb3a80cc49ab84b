"""The base URL of the upstream server that `record` and `verify` connect to."""

import httpx2

from shannon_mock.core.exceptions import InvalidInput


class Upstream:
    def __init__(self, url: str) -> None:
        # Error messages omit `url`, which may contain an API key.
        try:
            self._url = httpx2.URL(url)
            is_valid = (
                self._url.scheme in ("http", "https") and self._url.host and (self._url.port or 0) < 65536
            )
        except httpx2.InvalidURL, ValueError:
            is_valid = False
        if not is_valid:
            raise InvalidInput("the server's URL must look like https://HOST or http://HOST:PORT/PREFIX")
        if self._url.userinfo:
            raise InvalidInput("the server's URL cannot hold a login, which would replace the API key")
        #: The scheme, host and port, which contain no secret.
        self.origin = f"{self._url.scheme}://{self._url.netloc.decode()}"

    def build_url(self, path: bytes, query: bytes = b"") -> httpx2.URL:
        """Append `path` and `query` to the base URL, which may end in `/v1` as it does for OpenAI's SDKs."""
        prefix = self._url.raw_path.partition(b"?")[0].rstrip(b"/")
        if path.startswith(b"/v1/"):
            prefix = prefix.removesuffix(b"/v1")
        raw_path = prefix + path
        query = b"&".join(filter(None, (self._url.query, query)))
        if query:
            raw_path += b"?" + query
        return self._url.copy_with(raw_path=raw_path)

    def format_connection_error(self, error: httpx2.HTTPError) -> str:
        return f"cannot reach {self.origin}: {str(error) or type(error).__name__}"
