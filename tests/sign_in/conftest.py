import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


@pytest.fixture
async def publisher(tmp_path):
    """A loopback HTTPS server that answers `url` with `reply()`. `certificate` is the file to trust."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.now(UTC), timedelta(days=1)
    hosts = x509.SubjectAlternativeName([x509.DNSName("localhost"), x509.IPAddress(ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, path = serialization.Encoding.PEM, tmp_path / "publisher.pem"
    path.write_bytes(
        draft.add_extension(hosts, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    site = SimpleNamespace(certificate=str(path), requests=0, reply=web.Response)

    async def handle(_):
        site.requests += 1
        return site.reply()

    server = RawTestServer(handle)
    await server.start_server(ssl=context)
    site.url = str(server.make_url("/client.json"))
    yield site
    await server.close()
