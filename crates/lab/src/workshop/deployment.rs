//! A site and its workshop on one thread, for offline work.

use std::collections::VecDeque;

use masthead_engine::{Config, Lesson, Site, Span, Time};

use super::{Error, Job, MOST_LESSONS, Workshop};

/// How often it looks for models that are due.
const ROUND: Span = Span::minutes(5);

#[derive(Debug)]
pub struct Deployment {
    pub site: Site,
    workshop: Workshop,
    /// Stands in for the journal. None if no model is fitted to the traffic.
    history: Option<VecDeque<Lesson>>,
    next_round: Time,
}

impl Deployment {
    /// The error is for a model's file.
    pub fn new(config: Config, now: Time, seed: u64) -> Result<Deployment, Error> {
        let fits = config.models_in_use().any(|(_, recipe)| recipe.is_fitted());
        let (site, workshop) = (Site::new(config, now, seed), Workshop::new(seed));
        let mut deployment = Deployment { site, workshop, history: fits.then(VecDeque::new), next_round: now + ROUND };
        let jobs = deployment.workshop.given(deployment.site.state(now));
        deployment.run(jobs, now)?;
        Ok(deployment)
    }

    /// Whether it has any use for [`Deployment::remember`].
    pub fn has_history(&self) -> bool {
        self.history.is_some()
    }

    /// Keeps a slate to fit and warm models on. Its events must all have happened.
    pub fn remember(&mut self, lesson: Lesson) {
        if let Some(history) = &mut self.history {
            history.drain(..(history.len() + 1).saturating_sub(MOST_LESSONS));
            history.push_back(lesson);
        }
    }

    /// Call before each decision. It refits the models that are due, and costs nothing otherwise.
    #[inline]
    pub fn keep_up(&mut self, now: Time) {
        if self.history.is_some() && now >= self.next_round {
            self.next_round = now + ROUND;
            let jobs = self.workshop.jobs(self.site.state(now), |recipe| recipe.is_fitted());
            self.run(jobs, now).expect("a fit reads no file");
        }
    }

    fn run(&mut self, jobs: Vec<Job>, now: Time) -> Result<(), Error> {
        for job in jobs {
            let installation = job.run(self.history.as_ref().unwrap_or(&VecDeque::new()))?;
            installation.into_iter().for_each(|installation| self.site.install(installation, now));
        }
        Ok(())
    }
}
