//! Protects against server-side request forgery: a Component must not make Freshet read an address
//! that only Freshet can reach.
//!
//! | Address | Allowed |
//! |---|---|
//! | In `--allow-cidr` | Always |
//! | Loopback, link-local, cloud metadata, multicast | Never |
//! | Private | For trusted namespaces |
//! | Public | Always |
//!
//! The first row that matches decides.

use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

pub use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::cause::innermost_cause;

/// The error for an address that the guard does not allow.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{address} is {class}; Freshet connects to this address only if --allow-cidr includes it")]
pub struct AddressRefused {
    address: IpAddr,
    class: &'static str,
}

impl AddressRefused {
    /// Finds the refusal that caused an HTTP client's error, if there is one.
    pub fn find_in(error: &(dyn Error + 'static)) -> Option<Self> {
        innermost_cause(error).downcast_ref().cloned()
    }
}

/// The loopback ranges. A process on a user's own machine allows them.
pub fn loopback() -> impl Iterator<Item = IpNet> {
    ["127.0.0.0/8", "::1/128"].into_iter().filter_map(|cidr| cidr.parse().ok())
}

/// Decides which IP addresses may be connected to. It is also a DNS resolver for `reqwest`.
#[derive(Clone)]
pub struct AddressGuard {
    allowed: Arc<[IpNet]>,
    trusted: bool,
}

impl AddressGuard {
    /// A guard that always allows the `allowed` ranges. If `trusted`, it allows private addresses
    /// too.
    pub fn new(allowed: Arc<[IpNet]>, trusted: bool) -> Self {
        Self { allowed, trusted }
    }

    /// Whether private addresses are allowed.
    pub fn is_trusted(&self) -> bool {
        self.trusted
    }

    /// Resolves `name` to its allowed addresses. Connect to exactly these: a second lookup could
    /// give other addresses.
    pub async fn look_up(
        self,
        name: String,
    ) -> Result<Vec<SocketAddr>, Box<dyn Error + Send + Sync>> {
        Ok(self.filter_allowed(tokio::net::lookup_host((name, 0)).await?)?)
    }

    /// Keeps the allowed addresses. It is an error if every address is refused.
    pub fn filter_allowed(
        &self,
        addresses: impl Iterator<Item = SocketAddr>,
    ) -> Result<Vec<SocketAddr>, AddressRefused> {
        let (allowed, refused): (Vec<_>, Vec<_>) =
            addresses.partition(|address| self.check(address.ip()).is_ok());
        // Report the lowest address, so that round-robin DNS does not change the message.
        let lowest = refused.iter().map(SocketAddr::ip).min().filter(|_| allowed.is_empty());
        lowest.map_or(Ok(()), |address| self.check(address)).map(|()| allowed)
    }

    /// Checks one address. An IPv6 address that embeds an IPv4 address counts as that IPv4 address.
    pub fn check(&self, address: IpAddr) -> Result<(), AddressRefused> {
        let address = unwrap_ipv4(address);
        let class = if self.allowed.iter().any(|cidr| cidr.contains(&address)) {
            None
        } else if !self.trusted && is_private(address) {
            Some("a private address, and the Component's namespace is not trusted")
        } else {
            always_refused_class(address)
        };
        class.map_or(Ok(()), |class| Err(AddressRefused { address, class }))
    }
}

impl Resolve for AddressGuard {
    fn resolve(&self, name: Name) -> Resolving {
        let found = self.clone().look_up(name.as_str().into());
        Box::pin(async move { Ok(Box::new(found.await?.into_iter()) as Addrs) })
    }
}

/// Parses a value of `--allow-cidr`: a range, or a single address.
pub fn parse_cidr(text: &str) -> Result<IpNet, &'static str> {
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| "expected a CIDR, such as 10.0.0.0/8")
}

/// The IPv4 address that a mapped, NAT64 or 6to4 address leads to.
fn unwrap_ipv4(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    match v6.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => {
            Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

fn always_refused_class(address: IpAddr) -> Option<&'static str> {
    // The metadata addresses of Alibaba, Azure, AWS and Google that are not link-local.
    const METADATA: [IpAddr; 5] = [
        IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
        IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
        IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
        IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
        IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
    ];
    let (link_local, not_a_host) = match address {
        IpAddr::V4(v4) => (v4.is_link_local(), v4.octets()[0] == 0 || v4.is_broadcast()),
        IpAddr::V6(v6) => (v6.is_unicast_link_local(), v6.segments()[..6] == [0; 6]),
    };
    if address.is_loopback() {
        Some("a loopback address")
    } else if link_local {
        Some("a link-local address")
    } else if METADATA.contains(&address) {
        Some("a cloud's metadata address")
    } else {
        (not_a_host || address.is_multicast()).then_some("not a unicast address")
    }
}

fn is_private(address: IpAddr) -> bool {
    match address {
        // Clusters also take pod and service ranges from the shared, test and reserved blocks.
        IpAddr::V4(v4) => {
            v4.is_private()
                || matches!(
                    v4.octets(),
                    [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [240..=255, ..]
                )
        }
        IpAddr::V6(v6) => {
            v6.is_unique_local()
                || matches!(v6.segments(), [0xfec0..0xff00, ..] | [0x64, 0xff9b, 1, ..])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(allowed: &[&str], trusted: bool, address: &str) -> bool {
        let allowed = allowed.iter().map(|cidr| parse_cidr(cidr).unwrap()).collect();
        AddressGuard::new(allowed, trusted).check(address.parse().unwrap()).is_ok()
    }

    #[test]
    fn local_and_metadata_addresses_are_refused_in_every_spelling() {
        let refused = "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 ::127.0.0.1 0.0.0.0 0.1.2.3 :: 169.254.169.254 \
            ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::1 fe80::1 fd00:ec2::254 \
            100.100.100.200 168.63.129.16 224.0.0.1 ff02::1 255.255.255.255";
        for address in refused.split_whitespace() {
            assert!(!allows(&[], true, address) && !allows(&[], false, address), "{address}");
        }
    }

    #[test]
    fn private_addresses_are_for_trusted_namespaces() {
        for address in
            "10.0.0.1 172.31.0.1 192.168.1.1 100.64.0.1 240.0.0.1 fd12::1 ::ffff:10.0.0.1"
                .split(' ')
        {
            assert!(allows(&[], true, address) && !allows(&[], false, address), "{address}");
        }
    }

    #[test]
    fn public_addresses_are_for_all() {
        for address in ["203.0.113.7", "172.32.0.1", "100.128.0.1", "2001:db8::1"] {
            assert!(allows(&[], false, address), "{address}");
        }
    }

    #[test]
    fn an_allowed_range_admits_itself_alone() {
        let allowed = ["10.1.0.0/16", "127.0.0.1"];
        assert!(allows(&allowed, false, "10.1.2.3") && allows(&allowed, false, "::ffff:127.0.0.1"));
        assert!(!allows(&allowed, false, "10.2.0.1") && !allows(&allowed, false, "127.0.0.2"));
    }
}
