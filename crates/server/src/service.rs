//! What a running server can do, apart from how it is asked.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, OnceLock};

use arc_swap::{ArcSwap, Guard};
use masthead_engine::item::ItemPatch;
use masthead_engine::join::{Checked, Ticket};
use masthead_engine::rank::{Ask, Basis, Explanation, Visitor, seeded};
use masthead_engine::record::Control;
use masthead_engine::report::Report;
use masthead_engine::settings::Settings;
use masthead_engine::supply::Identity;
use masthead_engine::variant::Variant;
use masthead_engine::{Config, Features, Item, Ranker, Record, Refusal, State, Time};
use masthead_store::{Intake, Position, Receipt, Unavailable};
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::{oneshot, watch};

use crate::Problem;
use crate::access::Keyring;
use crate::clock::Clock;
use crate::feeds::Feeds;
use crate::guards::Guards;
use crate::metrics::Metrics;
use crate::node::Node;
use crate::symptoms::Symptoms;
use crate::threads::spawn;
use crate::tokens::Tokens;
use crate::webhook::{Notice, WAITING_NOTICES, deliver};
use crate::workshop::Desk;

/// Of a change, in a cluster.
const MOST_TRIES: usize = 50;

pub struct Service {
    /// As it was given. The ranker's has the settings laid over it.
    pub(crate) config: Arc<Config>,
    pub(crate) clock: Clock,
    pub(crate) intake: Arc<Intake>,
    pub(crate) node: Option<Node>,
    pub(crate) tokens: Tokens,
    pub(crate) metrics: Metrics,
    pub(crate) keyring: ArcSwap<Keyring>,
    pub(crate) ranker: ArcSwap<Ranker>,
    /// The learner changes this, and reports read it. Ranking never touches it.
    pub(crate) state: Mutex<State>,
    /// Every control record up to here has reached the ranker and the keyring.
    pub(crate) published: watch::Sender<Position>,
    /// Likewise, the latest of a cluster's changes that has.
    pub(crate) last_change: watch::Sender<u64>,
    pub(crate) damage_found: OnceLock<()>,
    pub(crate) workshop: Desk,
    pub(crate) guards: Guards,
    pub(crate) symptoms: Symptoms,
    pub(crate) feeds: Feeds,
    /// For the webhook, each with its address.
    pub(crate) notices: SyncSender<(String, Notice)>,
    seed: u64,
    visits: AtomicU64,
    renewing: Mutex<()>,
    /// Held from the checking of a change until it is published, so that each is checked against the one before.
    changing: tokio::sync::Mutex<()>,
}

/// What is to be done with a visit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Treatment {
    Counted,
    /// It is served like any other, and is not journaled.
    Uncounted,
    /// It gets the editors' order, and is not journaled.
    Crawler,
}

/// A visit that has been decided.
pub(crate) struct Served<'a> {
    /// None if it is not for the journal.
    pub ticket: Option<Ticket>,
    placed: Vec<Placed<'a>>,
    lengths: SmallVec<usize, 4>,
}

pub(crate) struct Placed<'a> {
    pub item: &'a Item,
    pub variant: Option<&'a Variant>,
    pub explanation: Option<Box<Explanation>>,
}

impl<'a> Served<'a> {
    /// A slate for each module, in the order asked.
    pub fn slates(&self) -> impl Iterator<Item = &[Placed<'a>]> {
        let mut rest = self.placed.as_slice();
        self.lengths.iter().map(move |&length| rest.split_off(..length).expect("the lengths add up to the items"))
    }
}

impl Service {
    pub(crate) fn new(
        mut state: State,
        (intake, node): (Arc<Intake>, Option<Node>),
        clock: Clock,
        tokens: Tokens,
        keyring: &Keyring,
        workshop: Desk,
        seed: u64,
    ) -> Service {
        let snapshot = state.publish(clock.now());
        let basis = Basis::new(&state, snapshot);
        let (notices, to_deliver) = mpsc::sync_channel(WAITING_NOTICES);
        spawn("webhook", || deliver(to_deliver));
        Service {
            config: state.given_config().clone(),
            guards: Guards::new(state.config().guards.clone()),
            symptoms: Symptoms::default(),
            feeds: Feeds::new(),
            notices,
            keyring: ArcSwap::from_pointee(keyring.with(state.credentials())),
            ranker: ArcSwap::from_pointee(Ranker::new(basis, clock.now(), seed)),
            last_change: watch::Sender::new(state.journaled().followed.last_change),
            state: Mutex::new(state),
            metrics: Metrics::new(),
            published: watch::Sender::new(0),
            damage_found: OnceLock::new(),
            visits: AtomicU64::new(0),
            renewing: Mutex::new(()),
            changing: tokio::sync::Mutex::new(()),
            clock,
            intake,
            node,
            tokens,
            workshop,
            seed,
        }
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.ranker.load().basis().settings.clone()
    }

    /// Decides a visit, and lends it to `answer`. This waits for neither the disk nor the learner.
    pub(crate) fn rank<T>(
        &self,
        asks: &[Ask<'_>],
        (user_id, features): (Option<&str>, Features),
        treatment: Treatment,
        explain: bool,
        answer: impl FnOnce(Served<'_>) -> T,
    ) -> Result<T, Refusal> {
        let now = self.now();
        let ranker = self.ranker_at(now);
        if treatment == Treatment::Crawler {
            let slates = ranker.editors_order(asks, now)?;
            let placed =
                slates.iter().flatten().map(|item| Placed { item, variant: None, explanation: None }).collect();
            return Ok(answer(Served { ticket: None, placed, lengths: slates.iter().map(Vec::len).collect() }));
        }
        let visitor = Visitor { user: user_id.map(|id| self.tokens.user(id)), features };
        let ranked = ranker.rank(asks, visitor, now, &mut seeded(self.seed, [self.visits.fetch_add(1, Relaxed)]))?;
        let lengths = ranked.visit.slates.iter().map(|slate| slate.placements.len()).collect();
        let mut explanations =
            if explain { ranker.explain(&ranked.visit) } else { Vec::new() }.into_iter().map(Box::new);
        let placements = ranked.items.into_iter().zip(ranked.visit.slates.iter().flat_map(|slate| &slate.placements));
        let placed = placements
            .map(|(item, placement)| Placed {
                item,
                variant: placement.variant.and_then(|key| item.variant(key)),
                explanation: explanations.next(),
            })
            .collect();
        let ticket = (treatment == Treatment::Counted).then(|| self.intake.visit(ranked.visit, ranked.pools));
        Ok(answer(Served { ticket, placed, lengths }))
    }

    /// Resolves once the events, and their visits, are on disk.
    pub async fn events(&self, events: Vec<(Ticket, Checked)>) -> Result<Vec<Receipt>, Unavailable> {
        if let Some(node) = &self.node {
            node.peers.wait_for(events.iter().map(|(ticket, _)| ticket.visit).collect::<Vec<_>>().into_iter()).await;
        }
        let (reply, receipts) = oneshot::channel();
        self.intake.events(events, self.now(), |receipts| drop(reply.send(receipts)));
        receipts.await.expect("the writer answers every request")
    }

    /// Resolves once the records are on disk, with a position that follows them.
    pub(crate) async fn journal(&self, records: Vec<Record>) -> Result<Position, Unavailable> {
        let (reply, position) = oneshot::channel();
        self.intake.records(records, |position| drop(reply.send(position)));
        position.await.expect("the writer answers every request")
    }

    /// Lends the ranker to work that takes too long for the runtime's threads.
    pub(crate) async fn with_ranker<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Ranker, Time) -> T + Send + 'static,
    ) -> T {
        self.off_the_runtime(|service| {
            let now = service.now();
            let ranker: Arc<Ranker> = Guard::into_inner(service.ranker_at(now));
            read(&ranker, now)
        })
        .await
    }

    /// Merges items into a module or, if `replace`, makes them its pool. They can be ranked once this resolves.
    pub async fn upload(self: &Arc<Self>, module: String, items: Vec<ItemPatch>, replace: bool) -> Result<(), Problem> {
        self.change(move |service, now| {
            let change = service.ranker.load_full().basis().catalog.prepare(&module, items, replace, now)?;
            Ok((now, Control::Items(change)))
        })
        .await
    }

    /// Takes `items` as all that `source` now lists for a module, if they are `wanted` when their turn comes.
    pub(crate) async fn supply(
        self: &Arc<Self>,
        module: String,
        (source, identity): (String, Identity),
        items: Vec<ItemPatch>,
        wanted: impl FnOnce(&Service) -> bool + Clone + Send + 'static,
    ) -> Result<(), Problem> {
        self.change_if_any(move |service, now| {
            let change =
                service.ranker.load_full().basis().catalog.prepare_supply(&module, (&source, identity), items, now)?;
            Ok(change.filter(|_| wanted(service)).map(|change| (now, Control::Items(change))))
        })
        .await
    }

    /// Resolves once what `edit` makes of the settings is in force.
    pub(crate) async fn set(
        self: &Arc<Self>,
        edit: impl FnOnce(&Service, &mut Settings) -> Result<(), Problem> + Clone + Send + 'static,
    ) -> Result<(), Problem> {
        self.change_if_any(move |service, now| {
            let mut settings = (*service.settings()).clone();
            edit(service, &mut settings)?;
            Ok((settings != *service.settings()).then(|| (now, Control::Set(settings.into()))))
        })
        .await
    }

    /// Moves a manual clock, and resolves once all learning that is due by then has been published.
    pub async fn set_clock(self: &Arc<Self>, time: Time) -> Result<(), Problem> {
        self.change(move |service, now| {
            if !service.clock.manual {
                return Err(Problem::conflict("the clock can be set only on a server started with --clock manual"));
            }
            if time < now {
                return Err(Problem::conflict(format!("is before the clock, which reads {now} and never moves back"))
                    .at("time"));
            }
            Ok((time, Control::Clock))
        })
        .await?;
        if self.config.models_in_use().next().is_some() {
            self.workshop.round().await;
        }
        Ok(())
    }

    /// Current to the last record that is on disk.
    pub async fn report(self: &Arc<Self>, module: String) -> Option<Report> {
        self.with_state(move |_, state| state.report(&module)).await
    }

    /// Has `prepare` check a change, journals it, and resolves once it has been published.
    pub(crate) async fn change(
        self: &Arc<Self>,
        prepare: impl FnOnce(&Service, Time) -> Result<(Time, Control), Problem> + Clone + Send + 'static,
    ) -> Result<(), Problem> {
        self.change_if_any(|service, now| prepare(service, now).map(Some)).await
    }

    async fn change_if_any(
        self: &Arc<Self>,
        prepare: impl FnOnce(&Service, Time) -> Result<Option<(Time, Control)>, Problem> + Clone + Send + 'static,
    ) -> Result<(), Problem> {
        let service = self.clone();
        // A task of its own, so that a caller who hangs up cannot let the next change in early.
        let task = tokio::spawn(async move {
            let _turn = service.changing.lock().await;
            if service.node.is_none() {
                return service.try_change(prepare).await.map(drop);
            }
            for _ in 0..MOST_TRIES {
                if service.try_change(prepare.clone()).await? {
                    return Ok(());
                }
            }
            Err(Unavailable("other nodes' changes kept coming first".into()).into())
        });
        task.await.expect("a change does not panic")
    }

    /// Gives false if another node's change came between the check and the journal. The ranker then has that one.
    async fn try_change(
        self: &Arc<Self>,
        prepare: impl FnOnce(&Service, Time) -> Result<Option<(Time, Control)>, Problem> + Send + 'static,
    ) -> Result<bool, Problem> {
        if let Some(reason) = self.intake.failure().filter(|_| self.is_stale()) {
            return Err(reason.into());
        }
        let seen = *self.last_change.borrow();
        let (time, control) = match self.off_the_runtime(|service| prepare(service, service.now())).await {
            Ok(Some(change)) => change,
            // What was refused or needless may be neither, given what another node has just been told.
            _ if self.has_missed_a_change(seen).await? => return Ok(false),
            nothing => return nothing.map(|_| true),
        };
        let (reply, stored) = oneshot::channel();
        self.intake.change((Record::Control(time, control), seen), |stored| drop(reply.send(stored)));
        let stored = stored.await.expect("the writer answers every request")?;
        match stored {
            Some(position) => drop(self.published.subscribe().wait_for(|&published| published >= position).await),
            None => drop(self.last_change.subscribe().wait_for(|&last| last != seen).await),
        }
        Ok(stored.is_some())
    }

    /// Whether the cluster has had a change since the `seen` one. If so, this resolves once the ranker has a later one.
    async fn has_missed_a_change(&self, seen: u64) -> Result<bool, Unavailable> {
        let Some(node) = &self.node else { return Ok(false) };
        self.journal(Vec::new()).await?;
        let has_missed = node.peers.last_change() != seen;
        self.last_change.subscribe().wait_for(|&last| !has_missed || last != seen).await.ok();
        Ok(has_missed)
    }

    pub(crate) async fn with_state<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Service, &State) -> T + Send + 'static,
    ) -> T {
        self.off_the_runtime(|service| read(service, &service.state.lock())).await
    }

    /// For work that could hold up ranking if it ran on the runtime's threads.
    pub(crate) async fn off_the_runtime<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Service) -> T + Send + 'static,
    ) -> T {
        let service = self.clone();
        tokio::task::spawn_blocking(move || work(&service)).await.expect("the work does not panic")
    }

    pub(crate) fn publish(&self, basis: Basis) {
        // Made outside the lock, which a visit may need.
        let earlier = self.ranker.load_full();
        let ranker = Arc::new(earlier.renewed(basis, self.now(), Ranker::MOST_DRAWS));
        ranker.prepare_after(&earlier);
        let _turn = self.renewing.lock();
        self.ranker.store(ranker);
    }

    /// An item or a rule starts and ends on the millisecond, so the first visit to find the ranker out of date renews it.
    pub(crate) fn ranker_at(&self, now: Time) -> Guard<Arc<Ranker>> {
        let ranker = self.ranker.load();
        if ranker.is_current(now) {
            return ranker;
        }
        let _turn = self.renewing.lock();
        let ranker = self.ranker.load();
        if !ranker.is_current(now) {
            self.ranker.store(Arc::new(ranker.renewed(ranker.basis().clone(), now, Ranker::MOST_DRAWS)));
        }
        self.ranker.load()
    }
}
