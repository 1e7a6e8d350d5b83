//! What can be set for a training.

use masthead_models::factors::{GREATEST_RANK, Prior};
use masthead_tables::Graph;

use super::Kind;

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
        for (option, value, most) in [("--rank", self.rank, GREATEST_RANK), ("--sweeps", self.sweeps, 100_000)] {
            if let Some(value) = value.filter(|value| !(1..=most).contains(value)) {
                return Err(format!("{option} is from 1 to {most}, and not {value}"));
            }
        }
        let options = [
            ("--prior", self.prior.is_some()),
            ("--words", self.words.is_some()),
            ("--graph", self.graph.is_some()),
            ("--context", !self.contexts.is_empty()),
        ];
        options.into_iter().filter(|(_, is_set)| *is_set).try_for_each(|(option, _)| self.kind.check_takes(option))
    }
}
