"""Which IP addresses are on the public internet."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

# IPv6 ranges whose last 32 bits are an IPv4 address: mapped, compatible, and NAT64.
_CARRIERS = (IPv6Network("::ffff:0:0/96"), IPv6Network("::/96"), IPv6Network("64:ff9b::/96"))


@dataclass(frozen=True)
class PrivateHosts:
    """The hosts that may be asked at a private address."""

    names: frozenset[str] = frozenset()
    networks: tuple[IPv4Network | IPv6Network, ...] = ()  # for hosts that are written as addresses

    def __contains__(self, host: str) -> bool:
        with suppress(ValueError):
            address = ip_address(host.strip("[]"))
            return any(address in network for network in self.networks)
        return host in self.names


def is_public(address: str) -> bool:
    parsed = ip_address(address.partition("%")[0])
    if isinstance(parsed, IPv6Address):
        if any(parsed in carrier for carrier in _CARRIERS):
            parsed = IPv4Address(int(parsed) & 0xFFFFFFFF)
        elif parsed.sixtofour:
            parsed = parsed.sixtofour
        elif parsed.is_site_local:
            return False
    return parsed.is_global and not parsed.is_multicast and not parsed.is_reserved
