//! A server's use of the store, on one thread and one step at a time.

use std::sync::{Arc, mpsc};

use masthead_engine::catalog::{Edit, ItemsChange};
use masthead_engine::join::{Claim, Ticket};
use masthead_engine::rank::{Ask, Basis, Visitor, seeded};
use masthead_engine::record::Control;
use masthead_engine::report::Report;
use masthead_engine::{Config, Features, Item, Ranker, Record, Time};
use masthead_store::{Archive, Error, Keeper, Receipt, Recovered, Unavailable};

use crate::memory_disk::MemoryDisk;

pub const START: Time = Time(1_800_000_000_000);
/// Every slate shows both.
pub const ITEMS: [&str; 2] = ["a", "b"];

pub struct Node {
    pub store: Recovered,
    pub disk: MemoryDisk,
    pub now: Time,
}

impl Node {
    pub fn open(disk: &MemoryDisk, config: &str, now: Time) -> Result<Node, Error> {
        let store = masthead_store::recover(Arc::new(disk.clone()), Config::from_toml(config).unwrap(), now)?;
        Ok(Node { store, disk: disk.clone(), now })
    }

    pub fn new(config: &str) -> Node {
        let mut node = Node::open(&MemoryDisk::default(), config, START).unwrap();
        node.upload("front", &ITEMS).unwrap();
        node
    }

    pub fn upload(&mut self, module: &str, ids: &[&str]) -> Result<(), Unavailable> {
        let edit = Edit::Put(ids.iter().copied().map(Item::new).collect());
        self.control(Control::Items(ItemsChange { module: module.into(), edit }))
    }

    pub fn control(&mut self, control: Control) -> Result<(), Unavailable> {
        let (reply, answer) = mpsc::channel();
        self.store
            .writer
            .intake()
            .records(vec![Record::Control(self.now, control)], move |position| reply.send(position).unwrap());
        self.step();
        answer.try_recv().unwrap().map(drop)
    }

    pub fn ranker(&mut self) -> Ranker {
        let snapshot = self.store.state.publish(self.store.state.now());
        Ranker::new(Basis::new(&self.store.state, snapshot), self.now, 1)
    }

    /// Queues visits. They reach the disk at the next step.
    pub fn visits(&mut self, count: usize, features: &Features) -> Vec<Ticket> {
        let ranker = self.ranker();
        let mut rng = seeded(1, [self.now.0 as u64]);
        let visit = |_| {
            let (ask, visitor) = (Ask::new("front", 2), Visitor { user: None, features: features.clone() });
            let ranked = ranker.rank(&[ask], visitor, self.now, &mut rng).unwrap();
            self.store.writer.intake().visit(ranked.visit, ranked.pools)
        };
        (0..count).map(visit).collect()
    }

    pub fn visit(&mut self) -> Ticket {
        self.visits(1, &Features::default()).remove(0)
    }

    pub fn click(&mut self, clicks: &[(&Ticket, &str)]) -> Result<Vec<Receipt>, Unavailable> {
        self.send(clicks.iter().map(|&(ticket, item)| (ticket, Claim::click("front", item))))
    }

    pub fn send<'a>(
        &mut self,
        claims: impl Iterator<Item = (&'a Ticket, Claim<'a>)>,
    ) -> Result<Vec<Receipt>, Unavailable> {
        let events = claims.map(|(ticket, claim)| (ticket.clone(), ticket.check(&claim).unwrap()));
        let (reply, answer) = mpsc::channel();
        self.store.writer.intake().events(events.collect(), self.now, move |receipts| reply.send(receipts).unwrap());
        self.step();
        answer.try_recv().unwrap()
    }

    pub fn step(&mut self) {
        let Recovered { state, writer, keeper } = &mut self.store;
        writer.step(self.now, &mut |batch| {
            state.apply_all(&batch.records);
            if batch.new_segment {
                // Like a server, it goes on if these fail.
                keeper.save(&Keeper::encode(state), batch.progress.journal).ok();
                keeper.trim(state.config().retention, batch.progress, self.now).ok();
            }
        });
    }

    pub fn report(&self) -> Report {
        self.store.state.report("front").unwrap()
    }

    /// Visits and clicks.
    pub fn totals(&self) -> (u64, u64) {
        let totals = self.report().totals;
        (totals.visits, totals.clicks)
    }
}

pub fn journal(disk: &MemoryDisk) -> Result<Vec<Record>, Error> {
    let (archive, mut all) = (Archive::open(disk)?, Vec::new());
    for segment in archive.segments() {
        archive.read(segment, |records| {
            all.extend(records);
            Ok::<_, Error>(())
        })?;
    }
    Ok(all)
}
