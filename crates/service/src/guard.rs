//! The address guard: a Component must not be able to read what only Freshet can reach.

use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

pub use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

#[derive(Debug, Clone, thiserror::Error)]
#[error("{address} is {class}; it is reached only if --allow-cidr names it")]
pub struct Refused {
    address: IpAddr,
    class: &'static str,
}

impl Refused {
    /// The one that is behind a client's error, if any is.
    pub fn behind(error: &(dyn Error + 'static)) -> Option<Self> {
        innermost(error).downcast_ref().cloned()
    }
}

/// An `io::Error` does not give what it wraps as its source.
pub fn innermost<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    let mut cause = crate::root_cause(error);
    while let Some(inner) = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref)
    {
        cause = inner;
    }
    cause
}

/// For a process on a person's own machine.
pub fn loopback() -> impl Iterator<Item = IpNet> {
    ["127.0.0.0/8", "::1/128"].into_iter().filter_map(|cidr| cidr.parse().ok())
}

#[derive(Clone)]
pub struct Guard {
    allowed: Arc<[IpNet]>,
    trusted: bool,
}

impl Guard {
    pub fn new(allowed: Arc<[IpNet]>, trusted: bool) -> Self {
        Self { allowed, trusted }
    }

    pub fn is_trusted(&self) -> bool {
        self.trusted
    }

    /// The addresses that are checked must be the ones that are dialled, or a name could change between.
    pub async fn look_up(
        self,
        name: String,
    ) -> Result<Vec<SocketAddr>, Box<dyn Error + Send + Sync>> {
        Ok(self.sift(tokio::net::lookup_host((name, 0)).await?)?)
    }

    /// Those that are allowed, unless none is.
    pub fn sift(
        &self,
        addresses: impl Iterator<Item = SocketAddr>,
    ) -> Result<Vec<SocketAddr>, Refused> {
        let (allowed, refused): (Vec<_>, Vec<_>) =
            addresses.partition(|address| self.check(address.ip()).is_ok());
        // The lowest, so that round-robin DNS does not change the message.
        let lowest = refused.iter().map(SocketAddr::ip).min().filter(|_| allowed.is_empty());
        lowest.map_or(Ok(()), |address| self.check(address)).map(|()| allowed)
    }

    pub fn check(&self, address: IpAddr) -> Result<(), Refused> {
        let address = unwrap_ipv4(address);
        let class = if self.allowed.iter().any(|cidr| cidr.contains(&address)) {
            None
        } else if !self.trusted && is_private(address) {
            Some("a private address, and the Component's namespace is not trusted")
        } else {
            never_an_origin(address)
        };
        class.map_or(Ok(()), |class| Err(Refused { address, class }))
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let found = self.clone().look_up(name.as_str().into());
        Box::pin(async move { Ok(Box::new(found.await?.into_iter()) as Addrs) })
    }
}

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

fn never_an_origin(address: IpAddr) -> Option<&'static str> {
    // Those of Alibaba, Azure, AWS and Google that are not link-local.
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
        (not_a_host || address.is_multicast()).then_some("not the address of one host")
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

    fn admits(allowed: &[&str], trusted: bool, address: &str) -> bool {
        let allowed = allowed.iter().map(|cidr| parse_cidr(cidr).unwrap()).collect();
        Guard::new(allowed, trusted).check(address.parse().unwrap()).is_ok()
    }

    #[test]
    fn local_and_metadata_addresses_are_refused_in_every_spelling() {
        let refused = "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 ::127.0.0.1 0.0.0.0 0.1.2.3 :: 169.254.169.254 \
            ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::1 fe80::1 fd00:ec2::254 \
            100.100.100.200 168.63.129.16 224.0.0.1 ff02::1 255.255.255.255";
        for address in refused.split_whitespace() {
            assert!(!admits(&[], true, address) && !admits(&[], false, address), "{address}");
        }
    }

    #[test]
    fn private_addresses_are_for_trusted_namespaces() {
        for address in
            "10.0.0.1 172.31.0.1 192.168.1.1 100.64.0.1 240.0.0.1 fd12::1 ::ffff:10.0.0.1"
                .split(' ')
        {
            assert!(admits(&[], true, address) && !admits(&[], false, address), "{address}");
        }
    }

    #[test]
    fn public_addresses_are_for_all() {
        for address in ["203.0.113.7", "172.32.0.1", "100.128.0.1", "2001:db8::1"] {
            assert!(admits(&[], false, address), "{address}");
        }
    }

    #[test]
    fn an_allowed_range_admits_itself_alone() {
        let allowed = ["10.1.0.0/16", "127.0.0.1"];
        assert!(admits(&allowed, false, "10.1.2.3") && admits(&allowed, false, "::ffff:127.0.0.1"));
        assert!(!admits(&allowed, false, "10.2.0.1") && !admits(&allowed, false, "127.0.0.2"));
    }
}
