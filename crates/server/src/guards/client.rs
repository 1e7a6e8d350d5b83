//! Which client a request without a key comes from.

use std::net::{IpAddr, SocketAddr};

use axum::http::HeaderMap;
use ipnet::IpNet;

/// A household's share of IPv6, all of which one machine there can use.
const HOUSEHOLD_PREFIX: u8 = 56;

/// An address, or the network of an IPv6 one. It is kept in memory alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Client(IpAddr);

impl Client {
    /// Each proxy appends the address that it was called from, and whatever is left of those may be forged. So the client
    /// is the last address that is not a proxy's.
    pub fn of(peer: IpAddr, headers: &HeaderMap, proxies: &[IpNet]) -> Client {
        let lines = headers.get_all("x-forwarded-for").iter().rev();
        let mut forwarded = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b',')).map_while(parse);
        let mut address = peer.to_canonical();
        while proxies.iter().any(|proxy| proxy.contains(&address)) {
            let Some(caller) = forwarded.next() else { break };
            address = caller.to_canonical();
        }
        Client(IpNet::new(address, HOUSEHOLD_PREFIX).map_or(address, |network| network.network()))
    }
}

/// Some proxies add the port.
fn parse(entry: &[u8]) -> Option<IpAddr> {
    let entry = str::from_utf8(entry).ok()?.trim();
    entry.parse().ok().or_else(|| entry.parse::<SocketAddr>().ok().map(|socket| socket.ip()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_proxy_is_believed_and_only_as_far_as_the_first_stranger() {
        let proxies = ["10.0.0.0/8".parse().unwrap()];
        for (peer, forwarded, expected) in [
            ("192.0.2.1", &["192.0.2.9"][..], "192.0.2.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("::ffff:10.0.0.1", &["192.0.2.8, 192.0.2.9:4711, 10.0.0.2"], "192.0.2.9"),
            ("10.0.0.1", &["192.0.2.8", "192.0.2.9"], "192.0.2.9"),
            ("10.0.0.1", &["192.0.2.8, unknown"], "10.0.0.1"),
            ("10.0.0.1", &["2001:db8:0:1ff::7"], "2001:db8:0:100::"),
        ] {
            let headers = forwarded.iter().map(|line| ("x-forwarded-for".parse().unwrap(), line.parse().unwrap()));
            assert_eq!(
                Client::of(peer.parse().unwrap(), &headers.collect(), &proxies),
                Client(expected.parse().unwrap())
            );
        }
    }
}
