//! The server's own requests, for feeds and the webhook.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;
use std::time::Duration;

use ipnet::IpNet;
use ureq::Agent;
use ureq::config::{Config, ConfigBuilder};
use ureq::http::Uri;
use ureq::http::uri::Authority;
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use url::Url;

const PATIENCE: Duration = Duration::from_secs(20);
const LONGEST_ADDRESS: usize = 2_000;

/// IANA's special-purpose networks, and all of IPv6 that is not global unicast.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
    192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
    ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";

/// How every request of Masthead's own is made. It uses no proxy, which would look hosts up out of the server's sight.
pub fn http_settings() -> ConfigBuilder<AgentScope> {
    masthead_store::set_up_tls();
    let settings = Agent::config_builder().user_agent(concat!("Masthead/", env!("CARGO_PKG_VERSION")));
    settings.proxy(None).timeout_global(Some(PATIENCE)).http_status_as_error(false)
}

/// Gives an address in the one spelling that it is kept and fetched in.
pub(crate) fn web_address(text: &str) -> Result<String, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.map(String::from).filter(|url| url.len() <= LONGEST_ADDRESS && url.parse::<Uri>().is_ok());
    url.ok_or_else(|| format!("must be an address that starts with https:// or http://, and is `{text:.64}`"))
}

/// It reaches only public addresses and `allowed`, after redirects too.
pub(crate) fn guarded_agent(allowed: Option<Authority>) -> Agent {
    Agent::with_parts(http_settings().max_redirects(5).build(), DefaultConnector::default(), PublicOnly { allowed })
}

/// Runs a request on a thread of its own, which a server that is stopping does not wait for.
pub(crate) async fn apart<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let (tell, result) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(|| tell.send(work()).ok()).map_err(|error| error.to_string())?;
    result.await.unwrap_or_else(|_| Err("it met a fault in Masthead".into()))
}

pub(crate) fn in_words(error: ureq::Error) -> String {
    match error {
        ureq::Error::Io(cause) => cause.to_string(),
        ureq::Error::Timeout(_) => format!("it did not answer within {} seconds", PATIENCE.as_secs()),
        other => other.to_string(),
    }
}

/// The addresses that it checks are the very ones connected to, so a name cannot change in between.
#[derive(Debug)]
struct PublicOnly {
    allowed: Option<Authority>,
}

impl Resolver for PublicOnly {
    fn resolve(&self, uri: &Uri, config: &Config, timeout: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        if uri.authority() == self.allowed.as_ref() || addresses.iter().all(|address| is_public(address.ip())) {
            return Ok(addresses);
        }
        let reason = match self.allowed {
            None => "it leads to a private network, which only an admin can allow",
            Some(_) => "it redirects to another host on a private network; give that address instead",
        };
        Err(io::Error::other(reason).into())
    }
}

fn is_public(address: IpAddr) -> bool {
    static NETWORKS: LazyLock<Vec<IpNet>> =
        LazyLock::new(|| NOT_PUBLIC.split_whitespace().map(|text| text.parse().expect("it is a network")).collect());
    let address = match address.to_canonical() {
        // A network with only IPv6 reaches IPv4 through this prefix.
        IpAddr::V6(own) if own.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from(own.to_bits() as u32).into()
        }
        other => other,
    };
    !NETWORKS.iter().any(|network| network.contains(&address))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_are_known_in_every_form() {
        let private = "0.0.0.0 10.1.2.3 100.100.1.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.0.1 255.255.255.255 :: ::1 \
            fd00::1 fe80::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::";
        private.split_whitespace().for_each(|text| assert!(!is_public(text.parse().unwrap()), "{text}"));
        let public = "11.0.0.1 100.128.0.1 172.32.0.1 2a00::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1";
        public.split_whitespace().for_each(|text| assert!(is_public(text.parse().unwrap()), "{text}"));
    }
}
