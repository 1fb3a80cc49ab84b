"""The temporary certificate authority for `--tls` and for interception."""

import ssl
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from shannon_mock.server.certificates import issue_certificates
from shannon_mock.server.trust_stores import read_certificates, read_default_certificates


class CertificateAuthority:
    """A CA that is valid only for `hosts`, and a server certificate for them.

    `dotted_hosts` are also served with a trailing dot. Those names have a root of their own, because some
    TLS libraries reject a whole root for a name constraint that ends with a dot.
    """

    def __init__(self, hosts: Sequence[str], dotted_hosts: Sequence[str] = ()) -> None:
        self._directory = TemporaryDirectory(prefix="shannon-mock-")
        self._bundle_paths: dict[tuple[tuple[str, ...], bool], Path] = {}
        self.certificate_path = Path(self._directory.name, "ca.pem")
        self.server_context = self._create_context(hosts)
        self.dotted_context = self.server_context
        if dotted_hosts:
            self.dotted_context = self._create_context(
                [*dotted_hosts, *(f"{host}." for host in dotted_hosts)]
            )

    def get_bundle_path(self, base_paths: Sequence[str], *, include_defaults: bool) -> Path:
        """Return a file with the CA's certificate and those in `base_paths`, which may be directories.

        Variables such as `SSL_CERT_FILE` replace the trust store, so the CA's certificate alone is not enough.
        `include_defaults` adds the certificates that clients trust when no such variable is set.
        """
        key = tuple(base_paths), include_defaults
        if key not in self._bundle_paths:
            certificates = read_default_certificates() if include_defaults else []
            for base_path in base_paths:
                certificates += read_certificates(Path(base_path))
            certificates += read_certificates(self.certificate_path)
            bundle_path = self.certificate_path.with_name(f"bundle-{len(self._bundle_paths) + 1}.pem")
            bundle_path.write_bytes(b"\n".join([*dict.fromkeys(certificates), b""]))
            self._bundle_paths[key] = bundle_path
        return self._bundle_paths[key]

    def close(self) -> None:
        self._directory.cleanup()

    def _create_context(self, hosts: Sequence[str]) -> ssl.SSLContext:
        """Add a root for `hosts` to `certificate_path`, and return a server context that it has signed."""
        root_pem, server_pem = issue_certificates(hosts)
        with self.certificate_path.open("ab") as file:
            file.write(root_pem)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # The ssl module loads a key only from a file.
        key_path = self.certificate_path.with_name("server.pem")
        key_path.write_bytes(server_pem)
        context.load_cert_chain(key_path)
        key_path.unlink()
        return context
