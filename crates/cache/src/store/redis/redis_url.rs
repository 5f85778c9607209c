//! Parses a Redis URL, including the `+sentinel` and `+cluster` forms. No I/O.

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo};

const SENTINEL_PORT: u16 = 26379;

pub enum Topology {
    Standalone,
    /// Holds the name by which the Sentinels know the primary.
    Sentinel(String),
    Cluster,
}

pub struct RedisUrl {
    pub topology: Topology,
    /// At least one server. Each has the user, the password and the database of the URL.
    pub servers: Vec<ConnectionInfo>,
}

impl RedisUrl {
    pub fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (scheme, topology, database) = match scheme.split_once('+') {
            Some((scheme, "cluster")) if path.is_empty() => (scheme, Topology::Cluster, ""),
            Some((scheme, "sentinel")) => {
                let (name, database) = path.split_once('/').unwrap_or((path, ""));
                (
                    scheme,
                    Topology::Sentinel(Some(name).filter(|it| !it.is_empty())?.into()),
                    database,
                )
            }
            _ => return Some(Self { topology: Topology::Standalone, servers: vec![server(url)?] }),
        };
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let each = hosts.split(',').map(|host| {
            let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
            let port = if has_port || matches!(topology, Topology::Cluster) {
                String::new()
            } else {
                format!(":{SENTINEL_PORT}")
            };
            server(&format!("{scheme}://{login}{host}{port}/{database}"))
        });
        Some(Self { servers: each.collect::<Option<_>>()?, topology })
    }

    pub fn is_encrypted(&self) -> bool {
        self.servers.iter().all(|it| matches!(it.addr(), ConnectionAddr::TcpTls { .. }))
    }
}

fn server(url: &str) -> Option<ConnectionInfo> {
    let is_unchecked =
        |it: &ConnectionInfo| matches!(it.addr(), ConnectionAddr::TcpTls { insecure: true, .. });
    url.into_connection_info().ok().filter(|it| !is_unchecked(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_hosts_share_the_login_and_the_database() {
        let redis_url = RedisUrl::parse("rediss+sentinel://me:p%40ss@a,[::1],b:7/main/2").unwrap();
        assert!(
            matches!(&redis_url.topology, Topology::Sentinel(name) if name == "main")
                && redis_url.is_encrypted()
        );
        let hosts: Vec<_> = redis_url.servers.iter().map(|it| it.addr().to_string()).collect();
        assert_eq!(hosts, ["a:26379", "::1:26379", "b:7"]);
        let settings = redis_url.servers[2].redis_settings();
        assert_eq!((settings.password(), settings.db()), (Some("p@ss"), 2));
        assert_eq!(
            RedisUrl::parse("redis+cluster://a,b").unwrap().servers[1].addr().to_string(),
            "b:6379"
        );
        for bad in [
            "redis+sentinel://a",
            "redis+cluster://a/1",
            "redis+cluster://a,",
            "redis+ring://a",
            "rediss://a/#insecure",
            "a:6379",
        ] {
            assert!(RedisUrl::parse(bad).is_none(), "{bad}");
        }
    }
}
