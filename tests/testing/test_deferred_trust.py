"""A deferred CA bundle gives a client the same trust as one that is loaded at once."""

import ssl

import pytest

from shannon_mock.server.tls import CertificateAuthority
from shannon_mock.testing.deferred_trust import DeferredTrust


def complete_handshake(client_context, server_context, host):
    to_client, to_server = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = client_context.wrap_bio(to_client, to_server, server_hostname=host)
    server = server_context.wrap_bio(to_server, to_client, server_side=True)
    for peer in (client, server):
        with pytest.raises(ssl.SSLWantReadError):
            peer.do_handshake()
    client.do_handshake()


def test_client_trusts_the_whole_bundle_after_the_patch_and_the_files_are_gone():
    mock, other, untrusted = (
        CertificateAuthority([f"{name}.test"]) for name in ("provider", "other", "untrusted")
    )
    bundle_path = str(mock.get_bundle_path([str(other.certificate_path)], include_defaults=False))
    expected_certificates = ssl.create_default_context(cafile=bundle_path).get_ca_certs()
    with DeferredTrust([bundle_path], mock.certificate_path, ["provider.test"]).patch_ssl():
        context, inspected_context = (ssl.create_default_context(cafile=bundle_path) for _ in range(2))
        other_context = ssl.create_default_context(cafile=str(other.certificate_path))
    for authority in (mock, other, untrusted):
        authority.close()

    assert ssl.SSLContext.get_ca_certs(context) == []
    assert len(ssl.SSLContext.get_ca_certs(other_context)) == 1
    assert inspected_context.get_ca_certs() == expected_certificates
    for authority, host in [(mock, "provider.test"), (other, "other.test"), (mock, "provider.test")]:
        complete_handshake(context, authority.server_context, host)
    with pytest.raises(ssl.SSLCertVerificationError):
        complete_handshake(context, untrusted.server_context, "untrusted.test")
