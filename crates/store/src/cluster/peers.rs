//! What a node's handlers need of the other nodes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_nats::Request;
use futures_util::StreamExt;
use masthead_engine::Journaled;
use masthead_engine::keys::{ModuleKey, UserKey};
use masthead_engine::record::VisitId;
use masthead_engine::users::{Dossier, Partitions};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::nats::{LEASE, LEASES, Nats};
use crate::Intake;
use crate::envelope::Format;

/// After this, a visit is taken to have been lost with its node.
const WAIT_FOR_VISITS: Duration = Duration::from_secs(2);
const WAIT_FOR_A_DOSSIER: Duration = Duration::from_millis(25);
const DOSSIER: Format = Format { magic: *b"MASTDOSS", version: 1 };
const DUTY: &str = "duty";

pub struct Peers {
    nats: Arc<Nats>,
    intake: Arc<Intake>,
    pub(super) journaled: watch::Sender<Journaled>,
    is_on_duty: AtomicBool,
}

impl Peers {
    pub(super) fn new(nats: Arc<Nats>, intake: Arc<Intake>, journaled: Journaled) -> Peers {
        Peers { nats, intake, journaled: watch::Sender::new(journaled), is_on_duty: false.into() }
    }

    /// Whether this is the node that does what only one should. Two may think so for a moment, which only wastes work.
    pub fn is_on_duty(&self) -> bool {
        self.is_on_duty.load(Relaxed)
    }

    /// The latest that this node has read from the stream, which its ranker may not have yet.
    pub fn last_change(&self) -> u64 {
        self.journaled.borrow().followed.last_change
    }

    /// An event that overtook its visit would have it restored from the token, without its features and propensities.
    pub async fn wait_for(&self, visits: impl Iterator<Item = VisitId> + Clone) {
        // A visit of an odd run was dropped, and will never come.
        let awaited = visits.filter(|visit| visit.run != self.intake.run && visit.run % 2 == 0);
        let have_come = |journaled: &Journaled| {
            awaited.clone().all(|visit| journaled.holds(visit) || visit.time < journaled.closed_before)
        };
        if self.nats.is_connected() {
            timeout(WAIT_FOR_VISITS, self.journaled.subscribe().wait_for(have_come)).await.ok();
        }
    }

    /// From a node that holds the user. There is none if no such node answers at once.
    pub async fn dossier(&self, user: UserKey, modules: Vec<ModuleKey>) -> Option<Dossier> {
        if !self.nats.is_connected() {
            return None;
        }
        let request = Request::new().payload(DOSSIER.wrap(&(user, modules)).into()).timeout(None);
        let asked = self.nats.client.send_request(subject(Partitions::of(user)), request);
        DOSSIER.unwrap(&timeout(WAIT_FOR_A_DOSSIER, asked).await.ok()?.ok()?.payload, Default::default()).ok()
    }

    /// Answers for the users of these partitions from now on, unless it is stale. Nodes that hold the same ones take turns.
    pub fn give_dossiers(
        &self,
        partitions: Partitions,
        dossier: impl Fn(UserKey, &[ModuleKey]) -> Dossier + Clone + Send + 'static,
    ) {
        for partition in partitions.iter() {
            let (client, intake, dossier) = (self.nats.client.clone(), self.intake.clone(), dossier.clone());
            self.nats.runtime().spawn(async move {
                let mut requests = client.queue_subscribe(subject(partition), "holders".into()).await.ok()?;
                while let Some(request) = requests.next().await {
                    let asked = DOSSIER.unwrap::<(UserKey, Vec<ModuleKey>)>(&request.payload, Default::default());
                    if let (Ok((user, modules)), Some(reply)) = (asked, request.reply.filter(|_| !intake.is_failing()))
                    {
                        client.publish(reply, DOSSIER.wrap(&dossier(user, &modules)).into()).await.ok();
                    }
                }
                Some(())
            });
        }
    }

    /// The lease is a key that NATS lets one node make, and lets lapse unless that node renews it.
    pub(super) async fn contend_for_duty(self: Arc<Self>) {
        let mut held = None;
        loop {
            let claim = async {
                // A node that is stale lets another take over.
                let leases =
                    self.nats.jetstream.get_key_value(LEASES).await.ok().filter(|_| !self.intake.is_failing())?;
                match held {
                    Some(revision) => leases.update(DUTY, Default::default(), revision).await.ok(),
                    None => leases.create(DUTY, Default::default()).await.ok(),
                }
            };
            let claimed = timeout(LEASE / 4, claim).await;
            held = claimed.ok().flatten();
            self.is_on_duty.store(held.is_some(), Relaxed);
            sleep(LEASE / 4).await;
        }
    }
}

fn subject(partition: u64) -> String {
    format!("masthead.users.{partition}")
}
