"""A CA that has issued a server's certificate."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def authority(name, hosts=("server",)):
    """Its root, and the data of a Secret with the certificate that it issued for these hosts."""
    root_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    now = datetime.now(UTC)

    def issue(subject, public_key, extension):
        names = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, subject))
        builder = x509.CertificateBuilder(
            *names, public_key, x509.random_serial_number(), now - timedelta(days=1), now + timedelta(days=90)
        )
        return (
            builder.add_extension(extension, True).sign(root_key, hashes.SHA256()).public_bytes(Encoding.PEM)
        )

    root = issue(name, root_key.public_key(), x509.BasicConstraints(ca=True, path_length=None))
    return root.decode(), {
        "tls.crt": issue(
            "server", key.public_key(), x509.SubjectAlternativeName([*map(x509.DNSName, hosts)])
        ),
        "tls.key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    }
