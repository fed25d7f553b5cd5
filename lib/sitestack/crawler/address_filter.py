"""Restricts the IP addresses that the crawler connects to, to prevent server-side request forgery."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

# IPv6 ranges whose last 32 bits are the destination IPv4 address.
_IPV4_EMBEDDING_NETWORKS = [ip_network(text) for text in ("::/96", "::ffff:0:0/96", "64:ff9b::/96")]
# Some Python versions classify the first three as global. The last is Azure's internal platform service.
_EXTRA_PRIVATE_NETWORKS = [
    ip_network(text) for text in ("192.0.0.0/24", "64:ff9b:1::/48", "fec0::/10", "168.63.129.16")
]


def is_allowed_address(address: str, allowed_networks: Iterable[IPv4Network | IPv6Network] = ()) -> bool:
    """Return whether the IP `address` is public or belongs to one of `allowed_networks`."""
    ip = ip_address(address.strip("[]"))
    if any(ip in network for network in allowed_networks):
        return True
    if isinstance(ip, IPv6Address):
        ip = _extract_embedded_ipv4(ip) or ip
    return (
        ip.is_global and not ip.is_multicast and not any(ip in network for network in _EXTRA_PRIVATE_NETWORKS)
    )


def _extract_embedded_ipv4(ip: IPv6Address) -> IPv4Address | None:
    if any(ip in network for network in _IPV4_EMBEDDING_NETWORKS):
        return IPv4Address(ip.packed[-4:])
    return ip.sixtofour


def is_ip_literal(host: str) -> bool:
    """Return whether `host` is an IP address. A URL parser must have normalized its notation."""
    return host.startswith("[") or host.replace(".", "").isdigit()
