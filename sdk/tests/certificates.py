"""One self-signed certificate for 127.0.0.1, which is server, client and authority at once."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12

PASSWORD = "open sesame"


class Certificates:
    def __init__(self, folder):
        key = ec.generate_private_key(ec.SECP256R1())
        name, now = x509.Name.from_rfc4514_string("CN=test"), datetime.now(UTC)
        certificate = (
            x509.CertificateBuilder(
                name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
            )
            .add_extension(
                x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
            )
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        plain = key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        self.pem, self.pkcs12 = folder / "test.pem", folder / "test.p12"
        self.pem.write_bytes(certificate.public_bytes(pem) + plain)
        encryption = serialization.BestAvailableEncryption(PASSWORD.encode())
        self.pkcs12.write_bytes(
            pkcs12.serialize_key_and_certificates(None, key, certificate, None, encryption)
        )

    def server_context(self):
        """It refuses a client that lacks the certificate."""
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.pem)
        tls.load_cert_chain(self.pem)
        tls.verify_mode = ssl.CERT_REQUIRED
        return tls
