"""Throwaway TLS keys. Whoever can talk to a Dask process can run code as its user, on loopback too."""

from __future__ import annotations

import datetime
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Security

KEY_FILE = "cluster.pem"


def new_key() -> str:
    """A private key and its self-signed certificate, as PEM. Every process of one cluster holds it.

    An elliptic curve takes a millisecond, where the RSA keys of `Security.temporary` take hundreds.
    """
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "tmrca-dask")])
    now = datetime.datetime.now(datetime.UTC)
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - datetime.timedelta(days=1),  # Nodes' clocks differ.
        not_valid_after=now + datetime.timedelta(days=365),
    ).sign(key, hashes.SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return (certificate.public_bytes(Encoding.PEM) + private).decode()


def write_key(folder: Path) -> Path:
    path = folder / KEY_FILE
    path.touch(mode=0o600, exist_ok=False)
    path.write_text(new_key())
    return path


def security(key_file: Path) -> Security:
    from distributed import Security

    files = ("tls_ca_file", "tls_client_cert", "tls_scheduler_cert", "tls_worker_cert")
    return Security(require_encryption=True, **dict.fromkeys(files, str(key_file)))


def worker_arguments(key_file: Path | None) -> list[str]:
    if key_file is None:
        return []
    return ["--protocol", "tls", "--tls-ca-file", str(key_file), "--tls-cert", str(key_file)]
