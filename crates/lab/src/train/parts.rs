//! The steps of training in parts, each of which has all the observations of some users: see [`factors::parts`].
//!
//! Whoever runs them moves only their results between machines.

use masthead_engine::Time;
use masthead_engine::keys::ItemKey;
use masthead_engine::trained::factorisation::Factorisation;
use masthead_engine::trained::{Fit, ItemWords, Trained, user_key};
pub use masthead_models::factors::parts::Consensus;
use masthead_models::factors::{self, parts::Findings};
use serde::{Deserialize, Serialize};

use super::factors::{FACTOR_ONLY, RLFM, pose};
use super::{Dataset, Error, Prior, Settings, Stage, Tables, train};

type Progress<'a> = &'a (dyn Fn(Stage, u64, u64) + Sync);

/// What all parts must share: the terms, the words and the slots' weights. They are those of a brief fit to one part.
#[derive(Serialize, Deserialize)]
pub struct Blueprint {
    model: Trained,
    pub warnings: Vec<String>,
}

/// The result of some parts' E-steps.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    findings: Findings,
    user_ids: Vec<String>,
    until: Option<Time>,
}

impl Blueprint {
    pub fn new(tables: &Tables, settings: &Settings, progress: Progress<'_>) -> Result<Blueprint, Error> {
        let is_linear = matches!(settings.prior, None | Some(Prior::Linear | Prior::Zero));
        let is_plain = is_linear && settings.graph.is_none() && settings.contexts.is_empty();
        if !(is_plain && [RLFM, FACTOR_ONLY].contains(&settings.kind)) {
            let cause =
                "only rlfm and factor-only can be trained in parts, with a linear prior and no graph or contexts";
            return Err(Error::Settings(cause.into()));
        }
        settings.check().map_err(Error::Settings)?;
        let (mut rows, items) = tables.read(&mut Vec::new(), progress)?;
        let pooled =
            (rows.pool_modules() > 1).then(|| "the modules are trained on as one, and the model serves any".into());
        let brief = Settings { rank: Some(1), sweeps: Some(1), ..settings.clone() };
        let mut model = train(&Dataset::new(rows, &items)?, &brief, &|_, _| {})?;
        (model.users, model.user_ids) = ([].into_iter().collect(), Vec::new());
        let Fit::Factorisation(fit) = &mut model.fit else { unreachable!("these kinds have factors") };
        // Without its users, whom every task would be sent.
        fit.factors = Consensus::of_part(fit.factors.clone(), &[], 0).finish(Findings::default()).0;
        Ok(Blueprint { model, warnings: pooled.into_iter().collect() })
    }

    pub fn fit(&self, tables: &Tables, settings: &Settings, progress: Progress<'_>) -> Result<Consensus, Error> {
        let data = self.read(tables, progress)?;
        let fit = |problem: factors::Problem<'_>, own| {
            factors::fit(problem, own, &|done, all| progress(Stage::Fitting, done, all))
        };
        let (factors, ..) = pose(&data, settings, Some(self.words()), fit)?;
        Ok(Consensus::of_part(factors, &keys(&data), data.observations.len()))
    }

    /// Only the last E-step needs to keep its users.
    pub fn examine(
        &self,
        (consensus, keeps_users): (&Consensus, bool),
        tables: &Tables,
        settings: &Settings,
        progress: Progress<'_>,
    ) -> Result<Report, Error> {
        let data = self.read(tables, progress)?;
        let (last, tell) =
            (data.observations[data.observations.len() - 1].time, |done, all| progress(Stage::Fitting, done, all));
        let (findings, ..) = pose(&data, settings, Some(self.words()), |problem, _| {
            Findings::of(consensus, &problem, (&keys(&data), (last - Time(0)).as_seconds()), keeps_users, &tell)
        })?;
        let user_ids = if keeps_users { data.user_ids } else { Vec::new() };
        Ok(Report { findings, user_ids, until: data.has_times.then_some(last) })
    }

    /// An ordinary model, from the report of all parts' last E-step.
    pub fn finish(self, consensus: Consensus, Report { findings, user_ids, until }: Report) -> Trained {
        let ((factors, items), words) = (consensus.finish(findings), self.words().clone());
        Trained {
            until,
            users: user_ids.iter().map(|id| user_key(id)).collect(),
            user_ids,
            items: items.into_iter().map(ItemKey).collect(),
            fit: Factorisation { factors, words }.into(),
            ..self.model
        }
    }

    fn words(&self) -> &ItemWords {
        let Fit::Factorisation(fit) = &self.model.fit else { unreachable!("a blueprint has factors") };
        &fit.words
    }

    fn read(&self, tables: &Tables, progress: Progress<'_>) -> Result<Dataset, Error> {
        let (mut rows, items) = tables.read(&mut Vec::new(), progress)?;
        rows.pool_modules();
        Dataset::in_terms_of(Some(&self.model), rows, &items)
    }
}

impl Report {
    pub fn add(&mut self, other: Report) {
        self.findings.add(other.findings);
        self.user_ids.extend(other.user_ids);
        self.until = self.until.max(other.until);
    }

    pub fn update(&self, consensus: &mut Consensus) {
        consensus.update(&self.findings);
    }
}

fn keys(data: &Dataset) -> Vec<u64> {
    data.items.iter().map(|item| ItemKey::of(&item.id).0).collect()
}
