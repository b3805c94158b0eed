"""Where the nodes are, and how to connect to one."""

import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import grpc

from sayso._errors import invalid

DEFAULT_URL = "http://127.0.0.1:7420"
_PORTS = {"": 7420, "http": 80, "https": 443}
_MESSAGE_BYTES_MAX = 64 << 20

OPTIONS = (
    ("grpc.max_receive_message_length", _MESSAGE_BYTES_MAX),
    # A node that hangs is found out by its unanswered pings, so a long wait needs no short time-out.
    ("grpc.keepalive_time_ms", 2000),
    ("grpc.keepalive_timeout_ms", 3000),
    ("grpc.http2.ping_timeout_ms", 3000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # Despite its name, the time that a connection gets to open.
    ("grpc.min_reconnect_backoff_ms", 4000),
    ("grpc.enable_retries", 0),
    # The key goes to the address that was named, whatever `http_proxy` says.
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
)


class Address(NamedTuple):
    tls: bool
    authority: str

    def __str__(self) -> str:
        return f"{'https' if self.tls else 'http'}://{self.authority}"


def parse_list(urls: str) -> list[Address]:
    """Reads one URL, or several with commas between them. A bare `host:port` is plain HTTP."""
    addresses = [_parse(url.strip()) for url in urls.split(",") if url.strip()]
    if not addresses:
        raise invalid(f"the server's URL is empty; write it like {DEFAULT_URL}")
    return addresses


def _parse(url: str) -> Address:
    if "@" in url:
        raise invalid("the server's URL cannot hold a user or a key; give the key apart")
    try:
        parts = urlsplit(url if "://" in url else f"//{url}")
        if parts.scheme in _PORTS and parts.hostname and parts.path in ("", "/") and not parts.query:
            host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
            port = _PORTS[parts.scheme] if parts.port is None else parts.port
            return Address(parts.scheme == "https", f"{host}:{port}")
    except ValueError:
        pass
    raise invalid(f"{url} is not a server's URL; write it like {DEFAULT_URL}")


def credentials(ca_file: str | Path | None) -> grpc.ChannelCredentials:
    """Trusts the certificates in the file, or else gRPC's own."""
    if not ca_file:
        return grpc.ssl_channel_credentials()
    try:
        pem = Path(ca_file).read_text("utf-8-sig", "ignore").encode("ascii", "ignore")
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem.decode())
    except (OSError, ValueError) as error:
        raise invalid(f"cannot read the CA file {ca_file}: {error}") from None
    return grpc.ssl_channel_credentials(pem)
