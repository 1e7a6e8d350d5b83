//! A site and its workshop on one thread, for offline work.

use foldhash::HashSet;
use masthead_engine::config::Recipe;
use masthead_engine::{Config, Lesson, Site, Span, Time};

use super::history::Memory;
use super::{Error, Job, MOST_LESSONS, Workshop};

/// How often it looks for models that are due.
const ROUND: Span = Span::minutes(5);

#[derive(Debug)]
pub struct Deployment {
    pub site: Site,
    workshop: Workshop,
    history: Memory,
    /// Whether any model is fitted to the traffic, and whether any is trained on it and so needs its items too.
    fits: bool,
    trains: bool,
    next_round: Time,
}

impl Deployment {
    /// The error is for a model's file.
    pub fn new(config: Config, now: Time, seed: u64) -> Result<Deployment, Error> {
        let fits = config.models_in_use().any(|(_, recipe)| recipe.is_fitted());
        let trains = config.models_in_use().any(|(_, recipe)| matches!(recipe, Recipe::Trained(..)));
        let (workshop, history) = (Workshop::new(&config, seed)?, Memory::default());
        let site = Site::new(config, now, seed);
        let mut deployment = Deployment { site, workshop, history, fits, trains, next_round: now + ROUND };
        let jobs = deployment.workshop.given(deployment.site.state(now));
        deployment.run(jobs, now)?;
        Ok(deployment)
    }

    /// Whether it has any use for [`Deployment::remember`].
    pub fn has_history(&self) -> bool {
        self.fits
    }

    /// Keeps a slate to fit and warm models on. Its events must all have happened.
    pub fn remember(&mut self, lesson: Lesson) {
        if self.fits {
            let lessons = &mut self.history.lessons;
            lessons.drain(..(lessons.len() + 1).saturating_sub(MOST_LESSONS));
            lessons.push_back(lesson);
        }
    }

    /// Call before each decision. It refits the models that are due, and costs nothing otherwise.
    #[inline]
    pub fn keep_up(&mut self, now: Time) -> Result<(), Error> {
        if self.is_round_due(now) { self.round(now) } else { Ok(()) }
    }

    #[inline]
    pub fn is_round_due(&self, now: Time) -> bool {
        self.fits && now >= self.next_round
    }

    fn round(&mut self, now: Time) -> Result<(), Error> {
        self.next_round = now + ROUND;
        let (state, Memory { lessons, items }) = (self.site.state(now), &mut self.history);
        let jobs = self.workshop.jobs(state, &[], Recipe::is_fitted);
        if self.trains {
            if !jobs.is_empty() {
                let shown = lessons.iter().flat_map(|lesson| &lesson.showings).map(|(spot, _)| spot.item);
                let shown: HashSet<_> = shown.collect();
                items.0.retain(|key, _| shown.contains(key));
            }
            items.add_catalog(state.catalog());
        }
        self.run(jobs, now)
    }

    fn run(&mut self, jobs: Vec<Job>, now: Time) -> Result<(), Error> {
        for job in jobs {
            job.run(&self.history)?.into_iter().for_each(|installation| self.site.install(installation, now));
        }
        Ok(())
    }
}
