//! Evaluates fixed policies on a log that is divided between machines.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::entrants::Entrants;
use super::results::{Logged, Runs};
use super::scores::Totals;
use super::{Error, Estimator, Evaluation, Progress, Settings};

/// The sums of some of a log's rows. A user's rows, and a visit's, must all be in one part.
#[derive(Serialize, Deserialize)]
pub struct Portion {
    totals: Vec<(String, Totals)>,
    logged: Logged,
    baseline: String,
    detect: f64,
    names: Vec<String>,
    estimators: Vec<Estimator>,
    outcome: Option<String>,
    warnings: Vec<String>,
}

impl Portion {
    pub fn of(path: &Path, settings: &Settings, progress: Progress<'_>) -> Result<Portion, Error> {
        let entrants = Entrants::new(settings)?;
        let learns = |name: &&str| entrants.config.policies.get(*name).is_some_and(|own| own.learning().is_some());
        if let Some(name) = entrants.names(false).into_iter().chain(settings.baseline.as_deref()).find(learns) {
            return Err(Error::Settings(format!("`{name}` learns, so it must be replayed in order, on one machine")));
        }
        if settings.report.is_some() || !settings.precision_at.is_empty() {
            return Err(Error::Settings("--report and --precision need the whole log on one machine".into()));
        }
        super::run(path, settings, progress).map(|(_, part)| part)
    }

    pub(super) fn new(
        runs: Runs<'_>,
        names: &[&str],
        estimators: Vec<Estimator>,
        outcome: Option<String>,
        warnings: Vec<String>,
    ) -> Portion {
        let Runs { runs, logged, baseline, detect } = runs;
        let totals = runs.into_iter().map(|(name, run)| (name.into(), run.scores.totals)).collect();
        let names = names.iter().map(|name| name.to_string()).collect();
        Portion { totals, logged, baseline: baseline.into(), detect, names, estimators, outcome, warnings }
    }

    /// The warnings stay those of this part, with its own counts.
    pub fn merge(&mut self, other: &Portion) -> Result<(), Error> {
        if (&self.names, &self.estimators) != (&other.names, &other.estimators) {
            return Err(Error::Settings("some parts of the log have propensities, and others have none".into()));
        }
        self.totals.iter_mut().zip(&other.totals).for_each(|((_, own), (_, more))| own.merge(more));
        self.logged.merge(&other.logged);
        Ok(())
    }

    pub fn evaluation(self) -> Evaluation {
        let (policies, totals): (Vec<_>, Vec<_>) = self.totals.into_iter().unzip();
        let runs = policies.iter().map(String::as_str).zip(totals).collect();
        let runs = Runs { runs, logged: self.logged, baseline: &self.baseline, detect: self.detect };
        let names: Vec<_> = self.names.iter().map(String::as_str).collect();
        let mut evaluation = runs.evaluation(&names, &self.estimators, self.outcome);
        evaluation.warnings.extend(self.warnings.iter().map(|warning| format!("in one part, {warning}")));
        evaluation
    }
}
