"""The guard on fetching client metadata. Only a loopback server of the test's own is ever connected to."""

import pytest
from aiohttp import web

from chartgate.identity import client_documents
from chartgate.identity.client_documents import ClientDocuments, is_public

NOT_PUBLIC = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 168.63.129.16
192.0.0.192 224.0.0.1 255.255.255.255 :: ::1 fe80::1%1 fd00:ec2::254 fec0::1 ff0e::1 ::ffff:10.0.0.1
::10.0.0.1 64:ff9b::a00:1 2002:a00:1::1 2001:db8::1""".split()  # noqa: SIM905


def test_which_addresses_are_public():
    assert [address for address in NOT_PUBLIC if is_public(address)] == []
    assert all(map(is_public, ("93.184.216.34", "2606:4700::1111", "64:ff9b::5db8:d822")))


@pytest.fixture
async def documents(publisher):
    fetcher = ClientDocuments(publisher.certificate)
    yield fetcher
    await fetcher.close()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_loopback_is_refused_by_number_and_by_name(documents, publisher, monkeypatch, host):
    url = publisher.url.replace("127.0.0.1", host)
    publisher.reply = lambda: web.json_response({"client_id": url})
    assert (await documents.fetch(url), publisher.requests) == (None, 0)
    monkeypatch.setattr(client_documents, "is_public", lambda address: address == "127.0.0.1")
    assert await documents.fetch(url) == {"client_id": url}


async def test_redirects_and_unfit_documents_are_refused(documents, publisher, monkeypatch):
    monkeypatch.setattr(client_documents, "is_public", lambda address: address == "127.0.0.1")
    replies = [
        lambda: web.json_response(
            {"client_id": publisher.url}, status=302, headers={"Location": publisher.url}
        ),
        lambda: web.json_response({"client_id": publisher.url, "padding": "x" * 20_000}),
        lambda: web.json_response({"client_id": f"{publisher.url}/other"}),
        lambda: web.json_response([]),
        lambda: web.Response(text="<html>"),
    ]
    for publisher.reply in replies:
        assert await documents.fetch(publisher.url) is None
    assert publisher.requests == len(replies)
