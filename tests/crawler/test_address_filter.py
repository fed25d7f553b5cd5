"""The address filter. These tests open no connection."""

import asyncio
from ipaddress import ip_network

import pytest

from sitestack.config import CrawlConfig
from sitestack.crawler.address_filter import is_allowed_address
from sitestack.crawler.fetcher import Fetcher, FetchError

PRIVATE_ADDRESSES = """127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 0.0.0.0 224.0.0.1
    192.0.0.192 168.63.129.16 [::1] :: fe80::1 fd00:ec2::254 ::ffff:10.0.0.1
    64:ff9b::a00:1 2002:a00:1:: ff02::1""".split()


def test_private_addresses_are_rejected():
    assert [address for address in PRIVATE_ADDRESSES if is_allowed_address(address)] == []


def test_public_addresses_are_allowed():
    assert all(map(is_allowed_address, ["93.184.216.34", "[2606:2800:220:1::1]", "64:ff9b::5db8:d822"]))


def test_allowed_networks_admit_only_their_own_addresses():
    networks = [ip_network("10.0.0.0/8")]
    assert [address for address in PRIVATE_ADDRESSES if is_allowed_address(address, networks)] == ["10.1.2.3"]


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("http://2130706433/", "private_address"),
        ("http://0x7f.1/", "private_address"),
        ("http://[::ffff:7f00:1]/", "private_address"),
        ("file:///etc/hostname", "not_a_web_address"),
        ("http://user:secret@a.example/", "not_a_web_address"),
    ],
)
def test_forbidden_url_is_not_requested_directly_or_by_robots_redirect(url, reason):
    requested_urls = []

    async def record_request(requested_url):
        requested_urls.append(requested_url)
        return f"HTTP/1.1 302 Found\r\nLocation: {url}\r\n\r\n".encode()

    for start_url in (url, "http://a.example/"):
        with pytest.raises(FetchError, match=reason):
            asyncio.run(Fetcher(record_request, CrawlConfig(delay_seconds=0)).fetch_url(start_url))
    assert requested_urls == ["http://a.example/robots.txt"]
