//! The kinds of model, and what can be set.

use std::fmt;
use std::str::FromStr;

use masthead_models::factors::Prior;
use masthead_tables::Graph;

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
    FeatureOnly,
    FactorOnly,
    Rlfm,
    Flda,
    Lda,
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
    Traits { kind: Kind::FeatureOnly, name: "feature-only", serves_live: true, knows_users: false },
    Traits { kind: Kind::FactorOnly, name: "factor-only", serves_live: true, knows_users: true },
    Traits { kind: Kind::Rlfm, name: "rlfm", serves_live: true, knows_users: true },
    Traits { kind: Kind::Flda, name: "flda", serves_live: true, knows_users: true },
    Traits { kind: Kind::Lda, name: "lda", serves_live: true, knows_users: true },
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
    /// The rest are for the factor models.
    pub prior: Option<Prior>,
    /// The most words of items to use.
    pub words: Option<usize>,
    pub graph: Option<Graph>,
    /// Features of the observations, under each of whose labels users and items have a bias.
    pub contexts: Vec<String>,
}

impl Settings {
    pub fn new(kind: Kind) -> Settings {
        Settings {
            kind,
            rank: None,
            sweeps: None,
            seed: 1,
            prior: None,
            words: None,
            graph: None,
            contexts: Vec::new(),
        }
    }

    /// Refuses a setting that is out of range, or that the kind would pass over.
    pub(crate) fn check(&self) -> Result<(), String> {
        use Kind::{FactorOnly, FeatureOnly, Flda, Lda, Rlfm};
        for (option, value, most) in [("--rank", self.rank, 63), ("--sweeps", self.sweeps, 100_000)] {
            if let Some(value) = value.filter(|value| !(1..=most).contains(value)) {
                return Err(format!("{option} is from 1 to {most}, and not {value}"));
            }
        }
        let (regressed, personal) = ([Rlfm, Flda, Lda, FeatureOnly], [Rlfm, Flda, Lda, FactorOnly]);
        let options = [
            ("--prior", self.prior.is_some(), regressed),
            ("--words", self.words.is_some(), regressed),
            ("--graph", self.graph.is_some(), personal),
            ("--context", !self.contexts.is_empty(), personal),
        ];
        match options.iter().find(|(_, is_set, kinds)| *is_set && !kinds.contains(&self.kind)) {
            Some((option, _, kinds)) => {
                Err(format!("{option} is for {}, and not {}", kinds.map(Kind::name).join(", "), self.kind))
            }
            None => Ok(()),
        }
    }
}
