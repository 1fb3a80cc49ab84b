"""Issues X.509 certificates."""

from collections.abc import Sequence
from datetime import UTC, datetime
from ipaddress import ip_address, ip_network
from secrets import token_hex

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# Fixed dates, because a test may have frozen the clock.
_NOT_BEFORE = datetime(2000, 1, 1, tzinfo=UTC)
_NOT_AFTER = datetime(3000, 1, 1, tzinfo=UTC)
_ROOT_KEY_USAGE = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=True,
    encipher_only=False,
    decipher_only=False,
)


def issue_certificates(hosts: Sequence[str]) -> tuple[bytes, bytes]:
    """Return, as PEM, a root that is constrained to `hosts`, and a server's key and certificate for them.

    The root's private key is discarded, so nothing else can ever be signed with it.
    """
    names = [_parse_host(host) for host in dict.fromkeys(hosts)]
    root_key = ec.generate_private_key(ec.SECP256R1())
    root_name = _build_name(f"Temporary CA {token_hex(8)}")
    root = (
        _create_builder(root_name, root_name, root_key.public_key())
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_ROOT_KEY_USAGE, critical=True)
        .add_extension(_build_name_constraints(names), critical=True)
        .sign(root_key, SHA256())
    )
    server_key = ec.generate_private_key(ec.SECP256R1())
    server = (
        _create_builder(_build_name("Mock server"), root_name, server_key.public_key())
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(root_key.public_key()), critical=False
        )
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(root_key, SHA256())
    )
    key_pem = server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return root.public_bytes(Encoding.PEM), key_pem + server.public_bytes(Encoding.PEM)


def _parse_host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())


def _build_name(common_name: str) -> x509.Name:
    organization = x509.NameAttribute(NameOID.ORGANIZATION_NAME, "shannon-mock")
    return x509.Name([organization, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _build_name_constraints(names: list[x509.GeneralName]) -> x509.NameConstraints:
    dns_names = [name for name in names if isinstance(name, x509.DNSName)]
    networks = [x509.IPAddress(ip_network(name.value)) for name in names if isinstance(name, x509.IPAddress)]
    # A type of name that no constraint mentions is unrestricted.
    all_networks = [x509.IPAddress(ip_network(network)) for network in ("0.0.0.0/0", "::/0")]
    return x509.NameConstraints(
        permitted_subtrees=[*(dns_names or [x509.DNSName("invalid")]), *networks],
        excluded_subtrees=None if networks else all_networks,
    )


def _create_builder(
    subject: x509.Name, issuer: x509.Name, public_key: ec.EllipticCurvePublicKey
) -> x509.CertificateBuilder:
    builder = x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=public_key,
        serial_number=x509.random_serial_number(),
        not_valid_before=_NOT_BEFORE,
        not_valid_after=_NOT_AFTER,
    )
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)
