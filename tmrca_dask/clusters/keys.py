"""Throwaway TLS keys, as a file for workers on other machines.

Whoever can talk to a Dask process can run code as its user.
"""

from pathlib import Path

from distributed import Security

KEY_FILE = "cluster.pem"


def write_key(folder: Path) -> Path:
    """A private key and its self-signed certificate. Every process of one cluster holds it."""
    path, made = folder / KEY_FILE, Security.temporary()
    path.touch(mode=0o600, exist_ok=False)
    path.write_text(made.tls_worker_cert + made.tls_worker_key)
    return path


def security(key_file: Path) -> Security:
    files = ("tls_ca_file", "tls_client_cert", "tls_scheduler_cert", "tls_worker_cert")
    return Security(require_encryption=True, **dict.fromkeys(files, str(key_file)))


def worker_arguments(key_file: Path | None) -> list[str]:
    return (
        ["--protocol", "tls", "--tls-ca-file", str(key_file), "--tls-cert", str(key_file)] if key_file else []
    )
