"""Reads the certificates that clients already trust, so that a CA bundle can keep them."""

import re
import ssl
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

_PEM_CERTIFICATE = re.compile(
    rb"-----BEGIN [A-Z0-9 ]*CERTIFICATE-----[^-]+-----END [A-Z0-9 ]*CERTIFICATE-----"
)
# OpenSSL reads only such files in a directory: the subject's hash, and a serial number.
_HASHED_FILE_PATTERN = "????????.[0-9]*"
# Debian, Fedora, openSUSE, and macOS and Alpine. curl uses these even where Python's OpenSSL has its own path.
_SYSTEM_BUNDLE_PATHS = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def read_certificates(path: Path) -> list[bytes]:
    """Return the PEM certificates in the file or OpenSSL directory `path`. An unreadable file has none."""
    certificates = []
    for file_path in sorted(path.glob(_HASHED_FILE_PATTERN)) if path.is_dir() else [path]:
        with suppress(OSError):
            certificates += _PEM_CERTIFICATE.findall(file_path.read_bytes())
    return certificates


def read_default_certificates() -> list[bytes]:
    """Return the PEM certificates of the system, and of certifi, which httpx and requests use."""
    certificates = []
    for path in (ssl.get_default_verify_paths().openssl_cafile, *_SYSTEM_BUNDLE_PATHS):
        certificates += read_certificates(Path(path))
    if not certificates:  # Windows has no such file.
        der_certificates = ssl.create_default_context().get_ca_certs(binary_form=True)
        certificates = [ssl.DER_cert_to_PEM_cert(der).strip().encode() for der in der_certificates]
    certifi_spec = find_spec("certifi")
    if certifi_spec and certifi_spec.origin:
        certificates += read_certificates(Path(certifi_spec.origin).with_name("cacert.pem"))
    return certificates
