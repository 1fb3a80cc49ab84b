"""Defers the loading of the mock's CA bundles in this process until a client opens a TLS connection.

A bundle holds the system's certificates, which take OpenSSL about 20 ms to parse. An HTTP client loads one on
construction, and again for each proxy variable, although most clients in a test never use TLS.
"""

import ssl
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

#: The methods of `SSLContext` whose result depends on the loaded certificates.
_DEPENDENT_METHODS = ("wrap_socket", "wrap_bio", "get_ca_certs", "cert_store_stats")


class DeferredTrust:
    """`bundle_paths` each include the certificates in `authority_path`, which suffice for `intercepted_hosts`."""

    def __init__(
        self, bundle_paths: Collection[str], authority_path: Path, intercepted_hosts: Collection[str]
    ) -> None:
        # Read now, because a client may outlive the files.
        self._bundles = {path: Path(path).read_bytes() for path in bundle_paths}
        self._authority_pem = authority_path.read_text()
        self._intercepted_hosts = intercepted_hosts
        self._load_verify_locations = ssl.SSLContext.load_verify_locations

    @contextmanager
    def patch_ssl(self) -> Iterator[None]:
        """Defer each load of a bundle that is requested in the block. The deferral outlasts the block."""

        def load_verify_locations(
            context: ssl.SSLContext, cafile: Any = None, capath: Any = None, cadata: Any = None
        ) -> None:
            is_bundle = isinstance(cafile, str) and cafile in self._bundles and not (capath or cadata)
            if not is_bundle or any(name in vars(context) for name in _DEPENDENT_METHODS):
                self._load_verify_locations(context, cafile, capath, cadata)
                return
            for name in _DEPENDENT_METHODS:
                setattr(context, name, partial(self._load_and_call, context, self._bundles[cafile], name))

        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", load_verify_locations)
            yield

    def _load_and_call(
        self, context: ssl.SSLContext, bundle: bytes, method_name: str, /, *args: Any, **kwargs: Any
    ) -> Any:
        if kwargs.get("server_hostname") in self._intercepted_hosts:
            self._load_verify_locations(context, cadata=self._authority_pem)
        else:
            # `cadata` would skip the certificates that have OpenSSL's trust settings.
            with TemporaryDirectory() as directory:
                bundle_path = Path(directory, "bundle.pem")
                bundle_path.write_bytes(bundle)
                self._load_verify_locations(context, bundle_path)
            for name in _DEPENDENT_METHODS:
                vars(context).pop(name, None)
        return getattr(type(context), method_name)(context, *args, **kwargs)
