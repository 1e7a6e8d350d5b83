//! The thread that makes the site's models, at a priority that leaves the processor to ranking.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use masthead_engine::Time;
use masthead_engine::config::Recipe;
use masthead_engine::installed::{Fitted, Installation};
use masthead_engine::keys::ModelKey;
use masthead_engine::learn::Warming;
use masthead_engine::record::Control;
use masthead_lab::workshop::{Contest, Job, Journal, Made, Rollback, Workshop, warm};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::threads::at_low_priority;
use crate::{Problem, Service, trainer};

/// How often it looks for models that are due.
const ROUND: Duration = Duration::from_secs(2);

/// Asks for a round now, and is answered once its models are in service.
pub(crate) type Prompt = oneshot::Sender<()>;

/// What the workshop shares with the rest of the server.
pub(crate) struct Desk {
    /// None stops the workshop.
    pub prompts: Sender<Option<Prompt>>,
    journal: Journal,
    /// The models to make in the next round, whether or not they are due.
    asked: Mutex<Vec<ModelKey>>,
    /// The latest of each model since the server started, by name.
    pub attempts: Mutex<BTreeMap<String, Attempt>>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Attempt {
    /// When it began.
    time: Time,
    pub outcome: Outcome,
    pub detail: Option<String>,
    held_out: Option<Contest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Running,
    Installed,
    Lost,
    Unchanged,
    Withdrawn,
    TooLittleTraffic,
    Failed,
}

pub(crate) struct Modeller {
    pub service: Arc<Service>,
    pub workshop: Workshop,
}

impl Desk {
    pub fn new(prompts: Sender<Option<Prompt>>, journal: Journal) -> Desk {
        Desk { prompts, journal, asked: Mutex::default(), attempts: Mutex::default() }
    }

    /// Resolves once a round has been made that began after this call.
    pub async fn round(&self) {
        let (prompt, done) = oneshot::channel();
        self.prompts.send(Some(prompt)).ok();
        done.await.ok();
    }
}

impl Service {
    /// Has a model made in the next round. Under a manual clock, that is now.
    pub(crate) async fn refit(self: &Arc<Self>, model: ModelKey) -> Result<(), Problem> {
        {
            let mut asked = self.workshop.asked.lock();
            asked.retain(|other| *other != model);
            asked.push(model);
        }
        if self.clock.manual {
            // The record puts every visit so far on disk, where the workshop reads them.
            self.change(|_, now| Ok((now, Control::Clock))).await?;
            self.workshop.round().await;
        }
        Ok(())
    }

    /// Resolves once the earlier version serves. It does not wait for the workshop, which may be training for hours.
    pub(crate) async fn roll_back(self: &Arc<Self>, name: String) -> Result<(), Problem> {
        let prepare = move |service: &Service| {
            let rollback = Rollback::new(&service.state.lock(), &name);
            let rollback = rollback.map_err(|reason| Problem::conflict(format!("model `{name}` {reason}")))?;
            rollback.run(&service.workshop.journal).map_err(|error| {
                tracing::error!("cannot roll model {name:?} back: {error}");
                Problem::from(masthead_store::Unavailable("the journal cannot be read; see the server's log".into()))
            })
        };
        self.install(self.off_the_runtime(prepare).await?).await
    }

    /// Refuses a model whose version another has taken meanwhile, so that a slow fit cannot undo a rollback.
    async fn install(self: &Arc<Self>, installation: Installation) -> Result<(), Problem> {
        let installation = Arc::new(installation);
        self.change(move |service, now| {
            let in_service = service.state.lock().models().get(&installation.key).map_or(0, |model| model.version);
            if installation.model.version != in_service + 1 {
                return Err(Problem::conflict("another version of the model came into service meanwhile"));
            }
            Ok((now, Control::Installed(installation)))
        })
        .await
    }
}

impl Modeller {
    /// Works until the server stops. Under a manual clock it works only when prompted, so that runs repeat.
    pub fn run(mut self, prompts: &Receiver<Option<Prompt>>, runtime: &Handle) {
        loop {
            let prompt = match prompts.recv_timeout(ROUND) {
                Ok(None) | Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) if self.service.clock.manual => continue,
                prompt => prompt.ok().flatten(),
            };
            let asked = std::mem::take(&mut *self.service.workshop.asked.lock());
            if asked.is_empty() && prompt.is_none() && !self.service.is_on_duty() {
                continue;
            }
            self.workshop.look_at_files(&self.service.ranker.load_full().basis().config);
            let jobs = self.workshop.due(&self.service.state.lock(), &asked);
            jobs.iter().for_each(|job| self.attempt(job, runtime));
            prompt.map(|prompt| prompt.send(()));
        }
    }

    fn attempt(&self, job: &Job, runtime: &Handle) {
        let (time, name) = (self.service.now(), &job.name);
        let note = |outcome, detail, held_out| {
            self.service.workshop.attempts.lock().insert(name.clone(), Attempt { time, outcome, detail, held_out });
        };
        note(Outcome::Running, None, None);
        let journal = &self.service.workshop.journal;
        let made = match job.recipe {
            Recipe::Trained(..) => trainer::run(&journal.folder, job),
            _ => at_low_priority(|| job.make(journal)),
        };
        let (outcome, detail, held_out) = match made {
            Ok(Made::New(fitted, contest)) => {
                // Taken afresh, as the site has gone on during the fit.
                let site = Warming::new(&self.service.state.lock(), ModelKey::of(name));
                match self.swap_in(job, site, fitted, runtime) {
                    Ok(outcome) => (outcome, None, contest),
                    Err(error) => (Outcome::Failed, Some(error), contest),
                }
            }
            Ok(Made::Lost(contest)) => (Outcome::Lost, None, Some(contest)),
            Ok(Made::Unchanged) => (Outcome::Unchanged, None, None),
            Ok(Made::Withdrawn) => (Outcome::Withdrawn, None, None),
            Ok(Made::Lacking(lack)) => (Outcome::TooLittleTraffic, Some(lack), None),
            Err(error) => (Outcome::Failed, Some(error), None),
        };
        match outcome {
            Outcome::Installed => tracing::info!("version {} of model {name:?} is in service", job.version()),
            Outcome::Lost => tracing::info!("a new model {name:?} did no better on held-out traffic, and is not used"),
            _ => {}
        }
        note(outcome, detail, held_out);
    }

    fn swap_in(&self, job: &Job, site: Warming, fitted: Arc<Fitted>, runtime: &Handle) -> Result<Outcome, String> {
        if site.version() != job.version() {
            return Ok(Outcome::Withdrawn);
        }
        let installation = at_low_priority(|| warm(site, job.recipe.clone(), fitted, &self.service.workshop.journal))?;
        let service = self.service.clone();
        let installed = runtime.block_on(runtime.spawn(async move { service.install(installation).await }));
        installed.map_err(|error| error.to_string())?.map(|()| Outcome::Installed).map_err(|error| error.to_string())
    }
}
