//! The kinds of model, and what can be set.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Constant,
    Popularity,
    Logistic,
    Gbdt,
    ReducedRank,
    NoInit,
    Offline,
    Pcr,
    PcrB,
    LinUcb,
    LinUcbHybrid,
    ItemNeighbours,
    UserNeighbours,
    Blend,
    FillUp,
    FilterBot,
    OnlineUu,
    OnlinePlsi,
}

/// What sets a kind apart, besides its fit.
struct Traits {
    kind: Kind,
    name: &'static str,
    /// Pure baselines do not.
    serves_live: bool,
    /// The model holds something for each user in training.
    knows_users: bool,
}

const KINDS: &[Traits] = &[
    Traits { kind: Kind::Constant, name: "constant", serves_live: false, knows_users: false },
    Traits { kind: Kind::Popularity, name: "popularity", serves_live: false, knows_users: false },
    Traits { kind: Kind::Logistic, name: "logistic", serves_live: true, knows_users: false },
    Traits { kind: Kind::Gbdt, name: "gbdt", serves_live: true, knows_users: false },
    Traits { kind: Kind::ReducedRank, name: "reduced-rank", serves_live: true, knows_users: false },
    Traits { kind: Kind::NoInit, name: "no-init", serves_live: true, knows_users: false },
    Traits { kind: Kind::Offline, name: "offline", serves_live: true, knows_users: false },
    Traits { kind: Kind::Pcr, name: "pcr", serves_live: true, knows_users: false },
    Traits { kind: Kind::PcrB, name: "pcr-b", serves_live: true, knows_users: false },
    Traits { kind: Kind::LinUcb, name: "linucb", serves_live: true, knows_users: false },
    Traits { kind: Kind::LinUcbHybrid, name: "linucb-hybrid", serves_live: true, knows_users: false },
    Traits { kind: Kind::ItemNeighbours, name: "item-neighbours", serves_live: false, knows_users: true },
    Traits { kind: Kind::UserNeighbours, name: "user-neighbours", serves_live: false, knows_users: true },
    Traits { kind: Kind::Blend, name: "blend", serves_live: false, knows_users: true },
    Traits { kind: Kind::FillUp, name: "fill-up", serves_live: false, knows_users: true },
    Traits { kind: Kind::FilterBot, name: "filterbot", serves_live: false, knows_users: true },
    Traits { kind: Kind::OnlineUu, name: "online-uu", serves_live: false, knows_users: true },
    Traits { kind: Kind::OnlinePlsi, name: "online-plsi", serves_live: false, knows_users: true },
];

impl Kind {
    pub fn all() -> impl Iterator<Item = Kind> {
        KINDS.iter().map(|traits| traits.kind)
    }

    pub fn name(self) -> &'static str {
        self.traits().name
    }

    pub fn serves_live(self) -> bool {
        self.traits().serves_live
    }

    pub(super) fn knows_users(self) -> bool {
        self.traits().knows_users
    }

    fn traits(self) -> &'static Traits {
        KINDS.iter().find(|traits| traits.kind == self).expect("every kind is listed")
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Kind {
    type Err = String;
    fn from_str(name: &str) -> Result<Kind, String> {
        let found = KINDS.iter().find(|traits| traits.name.eq_ignore_ascii_case(name));
        let names = || KINDS.iter().map(|traits| traits.name).collect::<Vec<_>>().join(", ");
        found.map(|traits| traits.kind).ok_or_else(|| format!("the kinds are {}", names()))
    }
}

/// `None` is the kind's own default.
#[derive(Clone, Debug)]
pub struct Settings {
    pub kind: Kind,
    pub rank: Option<usize>,
    pub sweeps: Option<usize>,
    pub seed: u64,
}

impl Settings {
    pub fn new(kind: Kind) -> Settings {
        Settings { kind, rank: None, sweeps: None, seed: 1 }
    }
}
