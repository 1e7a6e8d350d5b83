//! The kinds that regress on features, and correct each item online.
//!
//! Each is fitted twice. The first fit holds out some items, on which the online settings are then chosen as if they
//! were new. The second has all the items.

mod boosted;
mod layout;
mod rehearsal;
#[cfg(test)]
mod tests;

use masthead_engine::Item;
use masthead_engine::trained::Link;
use masthead_engine::trained::regression::{Directions, Offset, Regression};
use masthead_models::Loss;
use masthead_models::regression::bilinear::{Fitter, Group};
use masthead_models::regression::{Basis, Correction, Effects, Noise, Table};
use masthead_tables::Progress;

pub(super) use self::layout::Layout;
use self::rehearsal::Rehearsal;
use super::{Dataset, Error, Kind, Settings};

const RANK: usize = 8;
const SWEEPS: usize = 15;
pub(super) const VARIANCE_ROUNDS: usize = 7;
/// Items and item terms, times user terms. Fitting takes about 100 bytes for each.
const MOST_COEFFICIENTS: usize = 40_000_000;
/// The vocabulary is cut to keep words times user terms below the second.
const MOST_WORDS: usize = 2_000;
const MOST_WORD_COEFFICIENTS: usize = 500_000;
const WORDS_AN_ITEM: usize = 32;
/// Trees pay for each word in every observation, and not once an item.
const WORDS_FOR_TREES: (usize, usize) = (300, 10);

/// What an item's score starts from.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    Constant,
    Bilinear,
    Trees,
}

/// What an item learns of its own.
#[derive(Clone, Copy, PartialEq)]
enum Slopes {
    Nothing,
    /// One for each user term, each learnt as if alone.
    Independent,
    /// The same with their correlations, by least squares, as in LinUCB.
    Correlated,
    /// A few, along the principal components of users' features.
    AlongFeatures,
    /// Along those of past items' slopes.
    AlongPastItems,
    /// Along directions that are fitted to the responses.
    ReducedRank,
}

macro_rules! kinds {
    ($($name:literal: $start:ident, $slopes:ident;)*) => {$(
        inventory::submit!(Kind::new($name, |data, settings, progress| {
            Ok(data.model(settings.kind, fit(Start::$start, Slopes::$slopes, data, settings, progress)?))
        }));
    )*};
}

kinds! {
    "offline": Bilinear, Nothing;
    "no-init": Constant, Independent;
    "logistic": Bilinear, Independent;
    "gbdt": Trees, Independent;
    "linucb": Constant, Correlated;
    "linucb-hybrid": Bilinear, Correlated;
    "pcr": Bilinear, AlongFeatures;
    "pcr-b": Bilinear, AlongPastItems;
    "reduced-rank": Bilinear, ReducedRank;
}

fn fit(
    start: Start,
    slopes: Slopes,
    data: &Dataset,
    settings: &Settings,
    progress: Progress<'_>,
) -> Result<Regression, Error> {
    let (kind, user_width) = (settings.kind, data.user_features.width());
    if settings.rank.is_some_and(|rank| rank > Directions::MOST_RANK) {
        return Err(Error::Settings(format!("the rank of {kind} can be at most {}", Directions::MOST_RANK)));
    }
    let (most_words, words_an_item) = match start {
        Start::Constant => (0, 0),
        Start::Trees => WORDS_FOR_TREES,
        Start::Bilinear => (MOST_WORDS.min(MOST_WORD_COEFFICIENTS / (user_width + 1)), WORDS_AN_ITEM),
    };
    let layout = Layout::by_features(data, most_words, words_an_item);
    check_size(&layout)?;
    let is_linear = slopes == Slopes::Correlated || data.link != Link::Clicks;
    let plan = Plan::new(&layout, settings, slopes, if is_linear { Loss::Squared } else { Loss::Logistic });
    progress(1, 4);
    let (mut correction, [partial, whole]) = plan.offline(start, progress);
    correction = Rehearsal::held_out(&layout, &plan.held, &partial.0, &partial.1).tuned(correction);
    progress(3, 4);

    let ((offset, directions), learns) = (whole, slopes != Slopes::Nothing);
    let until = data.observations.last().map(|last| last.time).unwrap_or_default();
    let rehearsal = |is_wanted: &dyn Fn(&Item) -> bool| {
        let items = (0..layout.keys.len()).filter(|&item| is_wanted(&data.items[layout.keys[item].0 as usize]));
        Rehearsal::new(&layout, items.map(|item| (item, layout.histories[item].len())).collect(), &offset, &directions)
    };
    let known = if learns {
        rehearsal(&|item| !item.has_ended(until)).learnt(&correction, until)
    } else {
        correction.bias_mean = rehearsal(&|_| true).level(&correction);
        Vec::new()
    };
    let link = match (data.link, correction.noise) {
        (Link::Ratings { low, high, .. }, Noise::Gaussian(noise)) => Link::Ratings { noise, low, high },
        (link, _) => link,
    };
    let Layout { first_module_column, words, .. } = layout;
    Ok(Regression {
        link,
        user_width,
        hashes_features: false,
        first_module_column,
        words,
        offset,
        directions,
        correction,
        learns,
        known,
    })
}

pub(super) fn check_size(layout: &Layout<'_>) -> Result<(), Error> {
    let (items, terms) = (layout.keys.len(), layout.data.user_features.width());
    if (items + layout.rows.width()) * (terms + 1) <= MOST_COEFFICIENTS {
        return Ok(());
    }
    Err(Error::Data(format!(
        "{items} items with {terms} user terms need more than the limit of {MOST_COEFFICIENTS} coefficients; \
         train on a shorter period, or on fewer features"
    )))
}

/// Roughly the variances of scores and of responses.
pub(super) fn scales(layout: &Layout<'_>, loss: Loss) -> (f64, f64) {
    match (layout.data.link, loss) {
        (Link::Ratings { noise, .. }, _) => (noise, noise),
        (Link::Clicks, Loss::Logistic) => (1.0, 1.0),
        (Link::Clicks, Loss::Squared) => {
            let rate = layout.whole_table().mean().clamp(1e-6, 0.99);
            ((rate * (1.0 - rate)).powi(2), rate * (1.0 - rate))
        }
    }
}

struct Plan<'a> {
    layout: &'a Layout<'a>,
    settings: &'a Settings,
    slopes: Slopes,
    loss: Loss,
    held: Vec<bool>,
    /// Zero if items have a slope for each term.
    rank: usize,
}

impl<'a> Plan<'a> {
    fn new(layout: &'a Layout<'a>, settings: &'a Settings, slopes: Slopes, loss: Loss) -> Plan<'a> {
        let is_projected = matches!(slopes, Slopes::ReducedRank | Slopes::AlongFeatures | Slopes::AlongPastItems);
        let rank = if is_projected { settings.rank.unwrap_or(RANK).min(layout.data.user_features.width()) } else { 0 };
        Plan { layout, settings, slopes, loss, held: layout.held_out(settings.seed), rank }
    }

    /// Where the search for online settings starts, and the fits without and with the held-out items.
    fn offline(&self, start: Start, progress: Progress<'_>) -> (Correction, [(Offset, Directions); 2]) {
        let Plan { layout, settings: &Settings { sweeps, seed, .. }, loss, .. } = *self;
        let tables = [layout.table(&self.held), layout.whole_table()];
        let (scale, noise) = scales(layout, loss);
        let keeps_correlations = self.rank > 0 || self.slopes == Slopes::Correlated;
        let most_terms = if keeps_correlations { Effects::MOST_CORRELATED - 1 } else { usize::MAX };
        let terms = layout.data.user_features.width().min(most_terms);
        let ranks = [0, 1, 2, 4, 8, 16].into_iter().filter(|&rank| rank < self.rank).chain([self.rank]);
        let mut correction = Correction {
            noise: if loss == Loss::Logistic { Noise::Logistic } else { Noise::Gaussian(noise) },
            contenders: ranks.map(|rank| (1 + if self.rank == 0 { terms } else { rank }, 0.0)).collect(),
            keeps_correlations,
            bias_mean: 0.0,
            bias_variance: 0.25 * scale,
            slope_variance: 0.01 * scale,
            drift: 0.25 / usual_life(layout),
        };
        let offsets = match start {
            Start::Constant => Some(tables.each_ref().map(|table| Offset::Constant(loss.score(table.mean())))),
            Start::Trees => Some(
                boosted::fit(layout, &self.held, loss, sweeps.unwrap_or(boosted::MOST_TREES), seed).map(Offset::Trees),
            ),
            Start::Bilinear => None,
        };
        if let Some(offsets) = offsets {
            return (correction, offsets.map(|offset| (offset, Directions::Terms(terms))));
        }

        let mut fitter = Fitter::new(&tables[0], loss, layout.words.first_column as usize, scale, noise);
        fitter.learn_variances(&tables[0], VARIANCE_ROUNDS, seed);
        progress(2, 4);
        correction.bias_variance = fitter.variances[Group::OwnBias as usize];
        let is_scaled = self.rank > 0 && self.slopes == Slopes::ReducedRank;
        correction.slope_variance = if is_scaled { 1.0 } else { fitter.variances[Group::OwnSlope as usize] };
        let mut basis = None;
        let fits = tables.map(|table| {
            fitter.settle(&table);
            basis = (self.rank > 0).then(|| self.basis(&table, &fitter, basis.take()));
            (Offset::Bilinear(fitter.model()), basis.clone().map_or(Directions::Terms(terms), Directions::Projected))
        });
        (correction, fits)
    }

    fn basis(&self, table: &Table<'_>, fitter: &Fitter, earlier: Option<Basis>) -> Basis {
        let sweeps = self.settings.sweeps.unwrap_or(SWEEPS).div_ceil(if earlier.is_some() { 2 } else { 1 });
        match self.slopes {
            Slopes::AlongFeatures => Basis::of_features(table, self.rank),
            Slopes::AlongPastItems => Basis::of_slopes(table, fitter, self.rank),
            _ => Basis::reduced_rank(table, fitter, self.rank, sweeps, earlier),
        }
    }
}

/// The median of the seconds from an item's first observation to its last, and at least a minute.
pub(super) fn usual_life(layout: &Layout<'_>) -> f64 {
    let time = |index: &u32| layout.data.observations[*index as usize].time;
    let mut lives: Vec<_> = layout.histories.iter().map(|all| time(&all[all.len() - 1]) - time(&all[0])).collect();
    lives.select_nth_unstable(layout.keys.len() / 2).1.as_seconds().max(60.0)
}
