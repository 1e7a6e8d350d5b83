//! The `[public]` table: what one caller without a key may do.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::file::{Fault, within};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guards {
    /// Those whose `X-Forwarded-For` is believed.
    pub proxies: Vec<IpNet>,
    pub requests_a_second: u32,
    /// That are counted and learnt from.
    pub visits_an_hour: u32,
    /// In a day, and likewise each of its outcomes.
    pub clicks_an_item: u32,
    /// The names that may be sent.
    pub outcomes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GuardsTable {
    proxies: Option<Vec<Spanned<String>>>,
    requests_a_second: Option<Spanned<u32>>,
    visits_an_hour: Option<Spanned<u32>>,
    clicks_an_item: Option<Spanned<u32>>,
    outcomes: Option<Vec<String>>,
}

impl GuardsTable {
    pub fn resolve(self) -> Result<Guards, Fault> {
        let loopback = || ["127.0.0.0/8", "::1"].map(|text| Spanned::new(0..0, text.to_owned())).into();
        let network = |text: Spanned<String>| {
            let parsed =
                text.get_ref().parse().or_else(|_| text.get_ref().parse::<std::net::IpAddr>().map(IpNet::from));
            parsed.map_err(|_| Fault::new(text.span(), "a proxy is an address or a network, such as 10.0.0.0/8"))
        };
        let limit = |setting, name, usual| Ok(within(setting, name, 1..=1_000_000_000)?.unwrap_or(usual));
        Ok(Guards {
            proxies: self.proxies.unwrap_or_else(loopback).into_iter().map(network).collect::<Result<_, _>>()?,
            requests_a_second: limit(self.requests_a_second, "requests_a_second", 50)?,
            visits_an_hour: limit(self.visits_an_hour, "visits_an_hour", 10)?,
            clicks_an_item: limit(self.clicks_an_item, "clicks_an_item", 1)?,
            outcomes: self.outcomes.unwrap_or_else(|| vec!["seconds".into()]),
        })
    }
}
