//! Decides visits, from an immutable view of the catalog and of what has been learnt.

mod baselines;
mod board;
mod brief;
mod compositor;
mod explain;
mod forecast;
mod groups;
mod lineup;
mod overview;
mod page;
mod picker;
mod planner;
mod preference;
mod related;
mod ruling;
mod shaper;
mod viewer;
mod what_if;

use std::sync::Arc;

use foldhash::HashMap;
use masthead_models::bandits::Orderings;
use masthead_models::rivalry::Appeal;
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use smallvec::SmallVec;

pub(crate) use self::planner::as_gamma;
use crate::catalog::Catalog;
use crate::condition::Conditions;
use crate::installed::{Models, Profile};
use crate::keys::{BucketKey, ItemKey, ModuleKey, UserKey};
use crate::learn::Snapshot;
use crate::record::{Pool, Slate, Versions, Visit, VisitId};
use crate::rules::{Effect, Rule};
use crate::settings::Settings;
use crate::users::Remembered;
use crate::{Config, Features, Item, Refusal, State, Time, limits};
use board::Board;
use brief::{Brief, Picks};
pub use explain::{Cause, Estimate, Explanation, Reason};
pub use forecast::Forecast;
use lineup::Lineup;
pub use overview::Overview;
pub use related::Kinship;
pub use shaper::ShapingReport;
pub use what_if::{Price, Showing, Status};

/// One module of a request.
#[derive(Clone, Copy, Debug)]
pub struct Ask<'a> {
    pub module: &'a str,
    pub slots: usize,
    /// Restricts the pool, and is the editors' order for this visit. Those that are not live are passed over.
    pub candidates: Option<&'a [ItemKey]>,
    pub exclude: &'a [ItemKey],
    /// Restricts the pool to the items whose features meet it.
    pub filter: Option<&'a Conditions>,
    /// The item beside which the module stands. It is left out, and the `related` policy ranks the others by it.
    pub related_to: Option<ItemKey>,
    /// Even if the module is not set to.
    pub wait_for_views: bool,
}

impl<'a> Ask<'a> {
    pub const fn new(module: &'a str, slots: usize) -> Ask<'a> {
        Ask { module, slots, candidates: None, exclude: &[], filter: None, related_to: None, wait_for_views: false }
    }
}

/// What a page's teaser is of.
#[derive(Clone, Copy, Debug)]
pub enum Found<'a> {
    Live(&'a Item),
    /// It is not live, and must not stay on the page either.
    Pulled,
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub struct Visitor {
    pub user: Option<User>,
    pub features: Features,
}

#[derive(Clone, Copy, Debug)]
pub struct User {
    pub key: UserKey,
    /// A well-mixed hash of the user's id, which picks their bucket on every visit.
    pub lot: u64,
}

#[derive(Debug)]
pub struct Ranked<'a> {
    /// Its id has its time. The run and number are for whoever journals it to fill in.
    pub visit: Visit,
    /// The items of each slate, one slate after another.
    pub items: Vec<&'a Item>,
    /// The pool of each slate.
    pub pools: SmallVec<Arc<Pool>, 2>,
}

/// What a ranker is made from.
#[derive(Clone, Debug)]
pub struct Basis {
    pub config: Arc<Config>,
    pub catalog: Catalog,
    pub snapshot: Arc<Snapshot>,
    pub models: Models,
    pub users: Remembered,
    pub settings: Arc<Settings>,
    config_version: u64,
}

impl Basis {
    /// The state's items and config, with a snapshot that may be older. An item that it lacks gets the prior.
    pub fn new(state: &State, snapshot: Arc<Snapshot>) -> Basis {
        let (config, catalog) = (state.config().clone(), state.catalog().clone());
        let (models, users, settings) = (state.models().clone(), state.users(), state.settings().clone());
        Basis { config, catalog, snapshot, models, users, settings, config_version: state.config_version() }
    }
}

/// Scoring and exploration are done once for each module; a visit then costs a draw and a few counts.
#[derive(Debug)]
pub struct Ranker {
    basis: Basis,
    boards: HashMap<ModuleKey, Arc<Board>>,
    /// Each bucket, and the total share up to and including it.
    buckets: Vec<(BucketKey, f64)>,
    /// Those that hold, and until when they are the ones.
    rules: (Arc<[Arc<Rule>]>, Time),
    seed: u64,
    made: Time,
    until: Time,
}

impl Ranker {
    /// The most orders that a sampling policy draws for an epoch.
    pub const MOST_DRAWS: usize = Orderings::MOST_DRAWS;

    pub fn new(basis: Basis, now: Time, seed: u64) -> Ranker {
        Ranker::build(basis, now, seed, Ranker::MOST_DRAWS, None)
    }

    /// The next ranker. It reuses the pools and plans that have not changed, so a new config needs a new snapshot.
    pub fn renewed(&self, basis: Basis, now: Time, draws: usize) -> Ranker {
        Ranker::build(basis, now.max(self.made), self.seed, draws, Some(self))
    }

    fn build(basis: Basis, now: Time, seed: u64, draws: usize, earlier: Option<&Ranker>) -> Ranker {
        let book = basis.catalog.rules();
        let same_rules =
            earlier.filter(|ranker| Arc::ptr_eq(ranker.basis.catalog.rules(), book) && now < ranker.rules.1);
        let rules = same_rules.map_or_else(
            || (book.active(now).into_iter().map(|(_, rule)| rule).collect(), book.next_change(now)),
            |ranker| ranker.rules.clone(),
        );
        let boards: HashMap<_, _> = (basis.catalog.modules())
            .map(|(key, module)| {
                let same_pool =
                    |board: &&Arc<Board>| Arc::ptr_eq(&board.lineup.module, module) && now < board.lineup.until;
                let lineup = match earlier.and_then(|ranker| ranker.boards.get(&key)).filter(same_pool) {
                    Some(board) if Arc::ptr_eq(&board.snapshot, &basis.snapshot) && same_rules.is_some() => {
                        return (key, board.clone());
                    }
                    Some(board) => board.lineup.clone(),
                    None => Arc::new(Lineup::new(key, module, now)),
                };
                let seed = seeded(seed, [key.0, now.0 as u64, basis.catalog.version()]).next_u64();
                (key, Arc::new(Board::new(lineup, &basis, rules.0.clone(), now, draws, seed)))
            })
            .collect();
        let serving = basis.config.buckets.iter().scan(0.0, |total, bucket| {
            *total += bucket.share;
            Some((bucket.key(), *total))
        });
        let until = boards.values().map(|board| board.lineup.until).fold(rules.1, Time::min);
        Ranker { buckets: serving.collect(), boards, basis, rules, seed, made: now, until }
    }

    /// Plans the modules that had visits under `earlier`. Any other is planned by its first visit.
    pub fn prepare_after(&self, earlier: &Ranker) {
        for (key, board) in &self.boards {
            earlier.boards.get(key).into_iter().for_each(|before| board.prepare_after(before));
        }
    }

    pub fn basis(&self) -> &Basis {
        &self.basis
    }

    /// False once an item or a rule has started or ended since this was made, when it must be renewed.
    pub fn is_current(&self, now: Time) -> bool {
        now < self.until
    }

    pub fn rank(
        &self,
        asks: &[Ask<'_>],
        mut visitor: Visitor,
        now: Time,
        rng: &mut impl Rng,
    ) -> Result<Ranked<'_>, Refusal> {
        let boards = self.boards_for(asks)?;
        let user_lot = visitor.user.map(|user| user.lot);
        let lot = user_lot.unwrap_or_else(|| rng.random()) as f64 / 2f64.powi(64);
        let bucket = self.buckets.iter().position(|(_, total)| lot < *total).unwrap_or(self.buckets.len() - 1);
        let (user, now) = (visitor.user.map(|user| user.key), now.max(self.made));
        user.inspect(|&user| self.add_interests(user, &mut visitor.features));
        let (mut profile, mut briefs) = (self.profile(&visitor.features), SmallVec::<Brief<'_>, 1>::new());
        for (ask, &board) in asks.iter().zip(&boards) {
            let viewer = board.viewer(user, &visitor.features, &self.basis.users, now);
            board.sketch(&viewer, &mut profile);
            briefs.push(Brief::new(board, board.ruling(), *ask, viewer, &visitor.features, now));
        }
        let picks = match user_lot.filter(|_| boards.iter().any(|board| board.is_steady)) {
            // A slate is held from the next epoch on, so until then a reload must have the same luck.
            Some(lot) => {
                fill(&mut briefs, bucket, &profile, &mut seeded(self.seed, [lot, self.basis.snapshot.time.0 as u64]))
            }
            None => fill(&mut briefs, bucket, &profile, rng),
        };
        let mut items = Vec::with_capacity(16);
        for (board, picks) in boards.iter().zip(&picks) {
            items.extend(picks.iter().map(|&(index, _)| board.lineup.item(index)));
        }
        let pools = boards.iter().map(|board| board.lineup.pool.clone()).collect();
        let slates = slates(&mut briefs, &picks, bucket, &profile, user_lot, rng);
        let Basis { snapshot, catalog, config_version, .. } = &self.basis;
        let visit = Visit {
            id: VisitId { time: now, ..VisitId::default() },
            user,
            bucket: self.buckets[bucket].0,
            features: visitor.features,
            profile,
            slates,
            versions: Some(Versions { snapshot: snapshot.time, catalog: catalog.version(), config: *config_version }),
        };
        Ok(Ranked { visit, items, pools })
    }

    /// The editors' order under the rules, a slate for each module. It is the same each time, and is no visit.
    pub fn editors_order(&self, asks: &[Ask<'_>], now: Time) -> Result<Vec<Vec<&Item>>, Refusal> {
        let (boards, nobody) = (self.boards_for(asks)?, Features::default());
        let mut briefs = Vec::new();
        for (ask, board) in asks.iter().zip(&boards) {
            briefs.push(Brief::new(
                board,
                board.switched_ruling(),
                *ask,
                Default::default(),
                &nobody,
                now.max(self.made),
            ));
        }
        let picks = fill(&mut briefs, 0, &Profile::default(), &mut seeded(0, []));
        Ok(boards
            .iter()
            .zip(&picks)
            .map(|(board, picks)| picks.iter().map(|&(index, _)| board.lineup.item(index)).collect())
            .collect())
    }

    /// The item that has this id or, failing that, this link.
    pub fn find(&self, module: ModuleKey, id_or_link: &str) -> Found<'_> {
        let Some(Board { lineup, rules, .. }) = self.boards.get(&module).map(|board| &**board) else {
            return Found::Unknown;
        };
        let by_id = ItemKey::of(id_or_link);
        let key = if lineup.index(by_id).is_some() { by_id } else { lineup.key_of_link(id_or_link).unwrap_or(by_id) };
        let pulls = |rule: &Arc<Rule>| {
            matches!(&rule.effect, Effect::Pull { item } if ItemKey::of(item) == key) && rule.is_for(&lineup.module.id)
        };
        match lineup.index(key) {
            Some(index) => Found::Live(lineup.item(index)),
            None if rules.iter().any(pulls) => Found::Pulled,
            None => Found::Unknown,
        }
    }

    fn boards_for(&self, asks: &[Ask<'_>]) -> Result<SmallVec<&Board, 2>, Refusal> {
        if !(1..=limits::MODULES_A_VISIT).contains(&asks.len()) {
            return Err(Refusal::new("modules", format!("a visit has from 1 to {} modules", limits::MODULES_A_VISIT)));
        }
        let board = |(at, ask)| {
            let refuse = |(field, reason)| Refusal::new(format!("modules[{at}].{field}"), reason);
            self.board_for(ask, &asks[..at]).map_err(refuse)
        };
        asks.iter().enumerate().map(board).collect()
    }

    /// The error has the field that is at fault.
    fn board_for(&self, ask: &Ask<'_>, earlier: &[Ask<'_>]) -> Result<&Board, (&'static str, String)> {
        let Some(board) = self.boards.get(&ModuleKey::of(ask.module)) else {
            let unknown = || format!("there is no module `{:.64}`; uploading items to it creates it", ask.module);
            return Err(("id", limits::check_id(ask.module).err().unwrap_or_else(unknown)));
        };
        if earlier.iter().any(|earlier| earlier.module == ask.module) {
            return Err(("id", "is asked for twice".into()));
        }
        if !(1..=limits::SLOTS).contains(&ask.slots) {
            return Err(("slots", format!("must be from 1 to {}", limits::SLOTS)));
        }
        (ask.slots == 1)
            .then(|| board.unfit_for_one_slot())
            .flatten()
            .map_or(Ok(board), |reason| Err(("slots", reason)))
    }

    pub fn add_interests(&self, user: UserKey, features: &mut Features) {
        self.basis.users.with_memory(user, |memory| memory.into_iter().for_each(|own| own.add_interests_to(features)));
    }

    pub fn past_clicks(&self, user: UserKey, module: ModuleKey, now: Time) -> u8 {
        self.basis.users.with_memory(user, |memory| memory.map_or(0, |memory| memory.past_clicks(module, now)))
    }

    fn profile(&self, features: &Features) -> Profile {
        Profile::of(features, &self.basis.models, self.basis.snapshot.projector.as_ref())
    }
}

/// The modules that rules shape or that share items are composed together, and each of the others is filled alone.
fn fill(briefs: &mut [Brief<'_>], bucket: usize, profile: &Profile, rng: &mut impl Rng) -> SmallVec<Picks, 1> {
    let is_composed = |(at, brief): (usize, &Brief<'_>)| {
        let mut others = briefs.iter().enumerate().filter(|(other, _)| *other != at);
        brief.needs_composing() || others.any(|(_, other)| brief.board.lineup.shares_an_item_with(&other.board.lineup))
    };
    let are_composed: SmallVec<bool, 8> = briefs.iter().enumerate().map(is_composed).collect();
    let mut together: SmallVec<_, 2> =
        briefs.iter_mut().zip(&are_composed).filter(|(_, is)| **is).map(|(brief, _)| brief).collect();
    let mut composed = SmallVec::new();
    if !together.is_empty() {
        Brief::fix_together(&mut together);
        composed = page::fill(&together.iter().map(|brief| &**brief).collect::<SmallVec<_, 2>>(), bucket, profile, rng);
    }
    drop(together);
    let mut composed = composed.into_iter();
    let picks = |(brief, is_composed): (&Brief<'_>, bool)| match is_composed {
        true => composed.next().expect("each was composed"),
        false => brief.board.fill(brief, bucket, profile, rng),
    };
    briefs.iter().zip(are_composed).map(picks).collect()
}

fn slates(
    briefs: &mut [Brief<'_>],
    picks: &[Picks],
    bucket: usize,
    profile: &Profile,
    user_lot: Option<u64>,
    rng: &mut impl Rng,
) -> Vec<Slate> {
    let is_experiment =
        briefs.len() > 1 && briefs.iter().all(|brief| brief.board.is_random(bucket) && !brief.ruling.is_switched);
    let appeal = |(brief, picks): (&Brief<'_>, _)| brief.appeal(picks, profile).unwrap_or_default();
    let appeals: Vec<_> = briefs.iter().zip(picks).filter(|_| is_experiment).map(appeal).collect();
    let excess: f64 = appeals.iter().map(|(own, usual)| own - usual).sum();
    let slate = |(at, (brief, picks)): (usize, (&mut Brief<'_>, _))| Slate {
        appeal: appeals.get(at).map(|(own, usual)| Appeal { own: *own as f32, others: (excess - own + usual) as f32 }),
        ..brief.slate(picks, user_lot, rng)
    };
    briefs.iter_mut().zip(picks).enumerate().map(slate).collect()
}

/// A generator that depends on `seed` and `parts` alone, so that runs repeat whichever thread does the work.
pub fn seeded<const N: usize>(seed: u64, parts: [u64; N]) -> Xoshiro256PlusPlus {
    let mix = |hash, part: u64| xxhash_rust::xxh3::xxh3_64_with_seed(&part.to_le_bytes(), hash);
    Xoshiro256PlusPlus::seed_from_u64(parts.into_iter().fold(seed, mix))
}
