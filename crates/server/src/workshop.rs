//! The thread that makes the site's models, at a priority that leaves the processor to ranking.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use masthead_engine::record::Control;
use masthead_lab::workshop::{Error, Job, Journal, Workshop};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::Service;

/// How often it looks for models that are due.
const ROUND: Duration = Duration::from_secs(2);
const LOWEST_PRIORITY: i32 = 19;

/// Asks for a round now, and is answered once its models are in service.
pub(crate) type Prompt = oneshot::Sender<()>;

pub(crate) struct Modeller {
    pub service: Arc<Service>,
    pub workshop: Workshop,
    pub journal: Journal,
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
            let jobs = self.workshop.due(&self.service.state.lock());
            for job in jobs {
                let name = job.name.clone();
                if let Err(error) = self.make(job, runtime) {
                    tracing::error!("cannot make model {name:?}, so the one in service stays: {error}");
                }
            }
            prompt.map(|prompt| prompt.send(()));
        }
    }

    fn make(&self, job: Job, runtime: &Handle) -> Result<(), Error> {
        let name = job.name.clone();
        let Some(installation) = at_low_priority(|| job.run(&self.journal))? else { return Ok(()) };
        let (service, version) = (self.service.clone(), installation.model.version);
        let install =
            async move { service.change(|_, now| Ok((now, Control::Installed(Arc::new(installation))))).await };
        match runtime.block_on(runtime.spawn(install)) {
            Ok(Ok(())) => tracing::info!("version {version} of model {name:?} is in service"),
            _ => tracing::warn!("model {name:?} was made, but could not be journaled"),
        }
        Ok(())
    }
}

/// On a thread of its own, as a thread that waits its turn so long must hold no lock that others need.
fn at_low_priority<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let lowered = || {
        // On Linux this is the thread's own priority, and the threads that it starts inherit it.
        if cfg!(target_os = "linux") {
            rustix::process::setpriority_process(None, LOWEST_PRIORITY).ok();
        }
        work()
    };
    std::thread::scope(|scope| scope.spawn(lowered).join()).expect("a fit does not panic")
}
