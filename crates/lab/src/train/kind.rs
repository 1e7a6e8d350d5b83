//! The kinds of model. The file that fits one submits it, and the commands, the server and Python then find it.

use std::fmt;
use std::str::FromStr;

use masthead_engine::trained::Trained;
use masthead_tables::Progress;

use super::{Dataset, Error, Settings};

type Train = fn(&Dataset, &Settings, Progress<'_>) -> Result<Trained, Error>;

#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub name: &'static str,
    /// Pure baselines do not.
    pub serves_live: bool,
    /// The model holds something for each user in training.
    pub(super) knows_users: bool,
    /// Those that it takes besides `--rank`, `--sweeps` and `--seed`.
    pub(super) options: &'static [&'static str],
    pub(super) train: Train,
}

inventory::collect!(Kind);

impl Kind {
    /// One that serves, and knows users by their features alone.
    pub(super) const fn new(name: &'static str, train: Train) -> Kind {
        Kind { name, serves_live: true, knows_users: false, options: &[], train }
    }

    pub(super) const fn baseline(self) -> Kind {
        Kind { serves_live: false, ..self }
    }

    pub(super) const fn knowing_users(self) -> Kind {
        Kind { knows_users: true, ..self }
    }

    pub(super) const fn taking(self, options: &'static [&'static str]) -> Kind {
        Kind { options, ..self }
    }

    /// By name.
    pub fn all() -> impl Iterator<Item = Kind> {
        let mut all: Vec<Kind> = inventory::iter::<Kind>().copied().collect();
        all.sort_by_key(|kind| kind.name);
        all.into_iter()
    }

    pub(super) fn check_takes(self, option: &str) -> Result<(), String> {
        let takes = |kind: &Kind| kind.options.contains(&option);
        if takes(&self) { Ok(()) } else { Err(format!("{option} is for {}, and not {self}", Kind::names(takes))) }
    }

    /// A list for a message.
    pub(crate) fn names(is_wanted: impl Fn(&Kind) -> bool) -> String {
        Vec::from_iter(Kind::all().filter(is_wanted).map(|kind| kind.name)).join(", ")
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Kind) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl FromStr for Kind {
    type Err = String;
    fn from_str(name: &str) -> Result<Kind, String> {
        let found = Kind::all().find(|kind| kind.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| format!("the kinds are {}", Kind::names(|_| true)))
    }
}
