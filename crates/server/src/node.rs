//! What a server does as one of a cluster. Alone, it is always on duty and holds every user.

use std::sync::Arc;

use masthead_engine::keys::ModuleKey;
use masthead_engine::limits;
use masthead_engine::users::Partitions;
use masthead_store::cluster::Peers;

use crate::Service;

pub(crate) struct Node {
    pub peers: Arc<Peers>,
    pub users: Partitions,
}

impl Service {
    /// Whether it is for this server to read feeds, make models and post alarms.
    pub(crate) fn is_on_duty(&self) -> bool {
        self.node.as_ref().is_none_or(|node| node.peers.is_on_duty())
    }

    /// Whether it may lack what the other nodes have learnt or been told.
    pub(crate) fn is_stale(&self) -> bool {
        self.node.is_some() && self.intake.is_failing()
    }

    pub(crate) fn give_dossiers(self: &Arc<Self>) {
        let (Some(node), service) = (&self.node, self.clone()) else { return };
        node.peers.give_dossiers(node.users, move |user, modules| {
            let ranker = service.ranker.load();
            ranker.basis().users.dossier(user, modules, &ranker.basis().models)
        });
    }

    /// If another node holds the user, asks it what it remembers.
    pub(crate) async fn host(&self, user_id: Option<&str>, modules: impl Iterator<Item = ModuleKey>) {
        let Some((node, id)) = self.node.as_ref().zip(user_id) else { return };
        let user = self.tokens.user(id).key;
        if !node.users.has(user)
            && let Some(dossier) = node.peers.dossier(user, modules.take(limits::MODULES_A_VISIT).collect()).await
        {
            self.ranker.load().basis().users.host(dossier, self.now());
        }
    }
}
