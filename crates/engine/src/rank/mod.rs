//! Decides visits, from an immutable view of the catalog and of what has been learnt.

mod board;
mod explain;
mod forecast;
mod lineup;
mod planner;
mod viewer;

use std::sync::Arc;

use foldhash::HashMap;
use masthead_models::bandits::Orderings;
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use smallvec::SmallVec;

pub(crate) use self::planner::as_gamma;
use crate::catalog::Catalog;
use crate::installed::{Models, Profile};
use crate::keys::{BucketKey, ItemKey, ModuleKey, UserKey};
use crate::learn::Snapshot;
use crate::record::{Pool, Versions, Visit, VisitId};
use crate::users::Remembered;
use crate::{Config, Features, Item, Refusal, State, Time, limits};
use board::Board;
pub use explain::{Cause, Estimate, Explanation, Reason};
pub use forecast::Forecast;
use lineup::Lineup;

/// One module of a request.
#[derive(Clone, Copy, Debug)]
pub struct Ask<'a> {
    pub module: &'a str,
    pub slots: usize,
    /// Restricts the pool, and is the editors' order for this visit. Those that are not live are passed over.
    pub candidates: Option<&'a [ItemKey]>,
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
    pub pools: SmallVec<[Arc<Pool>; 2]>,
}

/// What a ranker is made from.
#[derive(Clone, Debug)]
pub struct Basis {
    pub config: Arc<Config>,
    pub catalog: Catalog,
    pub snapshot: Arc<Snapshot>,
    pub models: Models,
    pub users: Remembered,
    config_version: u64,
}

impl Basis {
    /// The state's items and config, with a snapshot that may be older. An item that it lacks gets the prior.
    pub fn new(state: &State, snapshot: Arc<Snapshot>) -> Basis {
        let (config, catalog) = (state.config().clone(), state.catalog().clone());
        let (models, users) = (state.models().clone(), state.users());
        Basis { config, catalog, snapshot, models, users, config_version: state.config_version() }
    }
}

/// Scoring and exploration are done once for each module; a visit then costs a draw and a few counts.
#[derive(Debug)]
pub struct Ranker {
    basis: Basis,
    boards: HashMap<ModuleKey, Arc<Board>>,
    /// Each bucket, and the total share up to and including it.
    buckets: Vec<(BucketKey, f64)>,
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

    /// The next ranker, for the same config. It reuses the pools and plans that have not changed.
    pub fn renewed(&self, basis: Basis, now: Time, draws: usize) -> Ranker {
        Ranker::build(basis, now.max(self.made), self.seed, draws, Some(self))
    }

    fn build(basis: Basis, now: Time, seed: u64, draws: usize, earlier: Option<&Ranker>) -> Ranker {
        let boards: HashMap<_, _> = (basis.catalog.modules())
            .map(|(key, module)| {
                let same_pool =
                    |board: &&Arc<Board>| Arc::ptr_eq(&board.lineup.module, module) && now < board.lineup.until;
                let lineup = match earlier.and_then(|ranker| ranker.boards.get(&key)).filter(same_pool) {
                    Some(board) if Arc::ptr_eq(&board.snapshot, &basis.snapshot) => return (key, board.clone()),
                    Some(board) => board.lineup.clone(),
                    None => Arc::new(Lineup::new(key, module, now)),
                };
                let seed = seeded(seed, [key.0, now.0 as u64, basis.catalog.version()]).next_u64();
                (key, Arc::new(Board::new(key, lineup, &basis, now, draws, seed)))
            })
            .collect();
        let serving = basis.config.buckets.iter().scan(0.0, |total, bucket| {
            *total += bucket.share;
            Some((bucket.key(), *total))
        });
        let until = boards.values().map(|board| board.lineup.until).min().unwrap_or(Time::MAX);
        Ranker { buckets: serving.collect(), boards, basis, seed, made: now, until }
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

    /// False once an item has started or ended since this was made, when it must be renewed.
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
        if !(1..=limits::MODULES_A_VISIT).contains(&asks.len()) {
            return Err(Refusal::new("modules", format!("a visit has from 1 to {} modules", limits::MODULES_A_VISIT)));
        }
        let lot = visitor.user.map_or_else(|| rng.random(), |user| user.lot) as f64 / 2f64.powi(64);
        let bucket = self.buckets.iter().position(|(_, total)| lot < *total).unwrap_or(self.buckets.len() - 1);
        let (mut items, mut pools) = (Vec::with_capacity(16), SmallVec::new());
        let mut slates = Vec::with_capacity(asks.len());
        let user = visitor.user.map(|user| user.key);
        user.inspect(|&user| self.add_interests(user, &mut visitor.features));
        let mut profile = self.profile(&visitor.features);
        for (at, ask) in asks.iter().enumerate() {
            let refuse = |field, reason: String| Refusal::new(format!("modules[{at}].{field}"), reason);
            let Some(board) = self.boards.get(&ModuleKey::of(ask.module)) else {
                let unknown = || format!("there is no module `{:.64}`; uploading items to it creates it", ask.module);
                return Err(refuse("id", limits::check_id(ask.module).err().unwrap_or_else(unknown)));
            };
            if asks[..at].iter().any(|earlier| earlier.module == ask.module) {
                return Err(refuse("id", "is asked for twice".into()));
            }
            if !(1..=limits::SLOTS).contains(&ask.slots) {
                return Err(refuse("slots", format!("must be from 1 to {}", limits::SLOTS)));
            }
            if let Some(reason) = (ask.slots == 1).then(|| board.unfit_for_one_slot()).flatten() {
                return Err(refuse("slots", reason));
            }
            let viewer = board.viewer(user, &visitor.features, &self.basis.users, now);
            slates.push(board.fill(ask, bucket, (&profile, &viewer), rng, &mut items));
            board.sketch(&viewer, &mut profile);
            pools.push(board.lineup.pool.clone());
        }
        let Basis { snapshot, catalog, config_version, .. } = &self.basis;
        let visit = Visit {
            id: VisitId { time: now.max(self.made), ..VisitId::default() },
            user,
            bucket: self.buckets[bucket].0,
            features: visitor.features,
            profile,
            slates,
            versions: Some(Versions { snapshot: snapshot.time, catalog: catalog.version(), config: *config_version }),
        };
        Ok(Ranked { visit, items, pools })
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

/// A generator that depends on `seed` and `parts` alone, so that runs repeat whichever thread does the work.
pub fn seeded<const N: usize>(seed: u64, parts: [u64; N]) -> Xoshiro256PlusPlus {
    let mix = |hash, part: u64| xxhash_rust::xxh3::xxh3_64_with_seed(&part.to_le_bytes(), hash);
    Xoshiro256PlusPlus::seed_from_u64(parts.into_iter().fold(seed, mix))
}
