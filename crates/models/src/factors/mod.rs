//! Regression-based latent factor models (Agarwal and Chen, 2009), fitted by Monte Carlo EM.
//!
//! The score of user i on item j in module k is
//!
//! `x'b + αᵢ + βⱼ + γₖ + αᵢₖ + βⱼₖ + Σₗ uᵢₗ vⱼₗ wₖₗ`
//!
//! where (αᵢ, uᵢ) and (βⱼ, vⱼ) are Gaussian around regressions on features, so that an id with no history starts from
//! its features and leaves them as evidence comes. In fLDA, vⱼ is the share of the item's words in each topic.
//!
//! [`fit`] turns a [`Problem`] into [`Factors`], which score and go on learning through beliefs.

mod beliefs;
mod chain;
mod conditional;
mod effects;
mod field;
mod flexible;
mod habits;
mod layer;
mod likelihood;
pub mod parts;
mod population;
mod regression;
mod setup;
mod summary;
#[cfg(test)]
mod tests;

pub use beliefs::{Factors, ItemFactors, UserFactors};
pub use population::Description;

use self::chain::Chain;
use crate::link::Link;
use crate::sparse::Sparse;
use crate::topics::Corpus;

/// A vector holds a bias and the factors, and a user's also holds their mood.
pub const GREATEST_RANK: usize = crate::gaussian::MOST_DIMENSIONS - 2;

/// Chains are started until they have this many observations between them, or are this many.
const ROWS_FOR_STARTS: usize = 500_000;
const MOST_STARTS: usize = 12;

#[derive(Clone)]
pub struct Problem<'a> {
    /// For ratings, `noise` is their whole variance.
    pub link: Link,
    /// In order of time. Every user, item and module has at least one.
    pub observations: Vec<Observation>,
    pub users: Side<'a>,
    pub items: Side<'a>,
    pub modules: usize,
    /// The distinct rows of features that observations have. There is at least one.
    pub patterns: &'a Sparse,
    /// Groups of the patterns' columns, each the labels of a category. Users and items have a bias under each label.
    pub contexts: Vec<Vec<u32>>,
    /// The items' words, for [`Structure::Topics`].
    pub corpus: Option<Corpus>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Observation {
    pub user: u32,
    pub item: u32,
    pub module: u32,
    pub pattern: u32,
    /// The rating, or the number of clicks.
    pub response: f32,
    /// The rating's weight, or the exposure.
    pub weight: f32,
    /// Seconds before the last observation.
    pub age: f64,
}

/// The users or the items.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub features: &'a Sparse,
    pub words: Option<&'a Sparse>,
    /// The rows after these stand for anonymous crowds, who have features and no factors of their own.
    pub named: usize,
    /// Symmetric weights between rows, and between them and further nodes that have no observations.
    pub graph: Option<&'a Sparse>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub structure: Structure,
    pub prior: Prior,
    /// Factors or topics, up to [`GREATEST_RANK`].
    pub rank: usize,
    pub sweeps: usize,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    Factors,
    /// Users and items are no more than their features.
    FeatureOnly,
    /// fLDA if responses shape the topics, and LDA if only words do.
    Topics {
        is_supervised: bool,
    },
}

/// The regression from features to factors. Trees are fitted to what a linear regression leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prior {
    Zero,
    Linear,
    Lasso,
    Forest,
    Gbdt,
    Bart,
}

impl Prior {
    pub const NAMED: [(&str, Prior); 6] = [
        ("zero", Prior::Zero),
        ("linear", Prior::Linear),
        ("lasso", Prior::Lasso),
        ("forest", Prior::Forest),
        ("gbdt", Prior::Gbdt),
        ("bart", Prior::Bart),
    ];
}

impl std::str::FromStr for Prior {
    type Err = String;
    fn from_str(name: &str) -> Result<Prior, String> {
        let found = Prior::NAMED.into_iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        found
            .map(|(_, prior)| prior)
            .ok_or_else(|| format!("the priors are {}", Prior::NAMED.map(|(name, _)| name).join(", ")))
    }
}

/// `progress` is told the sweeps done and their total. Equal seeds give equal models on any number of threads.
pub fn fit(problem: Problem<'_>, settings: Settings, progress: &(dyn Fn(u64, u64) + Sync)) -> Factors {
    // With scales for modules the posterior has poor modes, most of all on little data. There, several chains burn in.
    let has_modes = problem.modules > 1 && settings.structure == Structure::Factors;
    let starts = if has_modes { (ROWS_FOR_STARTS / problem.observations.len()).clamp(1, MOST_STARTS) } else { 1 };
    let (burn_in, mut done) = (settings.burn_in(), 0);
    let mut run = |chain: &mut Chain<'_>, sweeps: std::ops::Range<usize>| {
        for sweep in sweeps {
            chain.sweep(sweep);
            done += 1;
            progress(done, (settings.sweeps + (starts - 1) * burn_in) as u64);
        }
    };
    let burnt = std::iter::repeat_n(problem, starts).zip(0_u64..).map(|(problem, start)| {
        let mut chain = Chain::new(problem, Settings { seed: settings.seed.wrapping_add(start << 32), ..settings });
        run(&mut chain, 0..burn_in);
        chain
    });
    let mut chain = burnt.min_by(|one, other| one.misfit.total_cmp(&other.misfit)).expect("there is a start");
    run(&mut chain, burn_in..settings.sweeps);
    chain.summary()
}

impl Settings {
    fn burn_in(self) -> usize {
        self.sweeps / 3
    }
}
