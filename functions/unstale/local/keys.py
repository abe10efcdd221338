"""The certificates and keys of one control plane."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from unstale.local.children import LOOPBACK


@dataclass(frozen=True)
class Keys:
    certificate: Path
    key: Path
    signing_key: Path


def write_keys(folder: Path) -> Keys:
    """The API server's certificate signs itself, so it is also the cluster's root CA."""
    keys = Keys(folder / "ca.crt", folder / "server.key", folder / "accounts.key")
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=unstale-local"), datetime.now(UTC)
    hosts = [
        x509.IPAddress(ip_address(LOOPBACK)),
        *map(x509.DNSName, ("localhost", "kubernetes.default.svc")),
    ]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(_signs_handshakes_and_certificates(), critical=True)
        .sign(key, hashes.SHA256())
    )
    keys.certificate.write_bytes(certificate.public_bytes(Encoding.PEM))
    # RSA, as on real clusters: with it, a token that is issued again is the same token.
    for path, private in ((keys.key, key), (keys.signing_key, rsa.generate_private_key(65537, 2048))):
        path.write_bytes(
            private.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
        )
    return keys


def _signs_handshakes_and_certificates() -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
