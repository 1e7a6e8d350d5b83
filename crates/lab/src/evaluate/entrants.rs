//! The policies that are to be judged: the config's, those of a grid, and the analyst's own tables.

use masthead_engine::Config;

use super::doubts::doubts;
use super::log::{Log, Scope};
use super::replay::{Replay, Run, overlap};
use super::results::Runs;
use super::sheet::Sheet;
use super::visits::Detail;
use super::{Error, Estimator, LOGGED, Settings, distinct, needs};

/// The best of this many is likely to have been lucky.
const MANY_POLICIES: usize = 10;

pub struct Entrants<'s> {
    settings: &'s Settings,
    /// With the grid's policies.
    pub config: Config,
    grid: Vec<String>,
    sheets: Vec<(&'s str, Sheet)>,
}

impl<'s> Entrants<'s> {
    pub fn new(settings: &'s Settings) -> Result<Entrants<'s>, Error> {
        let (mut config, mut sheets) = (settings.config.clone(), Vec::new());
        let grid = config.add_grid(&settings.grid).map_err(Error::Settings)?;
        for (name, path) in &settings.scores {
            if name == LOGGED || config.policies.contains_key(name) || sheets.iter().any(|(other, _)| other == name) {
                return Err(Error::Settings(format!(
                    "there is already a policy `{name}`; name the scores, as in mine=FILE"
                )));
            }
            sheets.push((name.as_str(), Sheet::read(path, &settings.tables)?));
        }
        Ok(Entrants { settings, config, grid, sheets })
    }

    /// Those to give results for.
    pub fn names(&self, know_editors_order: bool) -> Vec<&str> {
        let named = self.settings.policies.iter().chain(&self.grid).map(String::as_str);
        let asked = distinct(named.chain(self.sheets.iter().map(|(name, _)| *name)));
        let main = self.config.policy_in(&self.config.buckets[0], self.settings.module.as_deref().unwrap_or_default());
        let usual = [main.name.as_str(), "random"].into_iter().chain(know_editors_order.then_some("editorial"));
        if asked.is_empty() { distinct(usual) } else { asked }
    }

    /// Refuses a name that is no policy's.
    pub fn detail(&self, name: &str) -> Result<Detail, Error> {
        let of_policy = || self.config.policy(name).map(|named| needs::detail(named.policy)).map_err(Error::Settings);
        self.sheet(name).map_or_else(of_policy, |sheet| Ok(sheet.detail()))
    }

    /// Refuses what the log cannot judge.
    pub fn check_against(
        &self,
        log: &Log,
        scope: Scope<'_>,
        names: &[&str],
        rewards: Option<&Sheet>,
        warnings: &mut Vec<String>,
    ) -> Result<(), String> {
        for name in names {
            let unmet = self
                .sheet(name)
                .map_or_else(|| needs::unmet(self.config.policies[*name], log), |own| own.unfit_as_policy(log));
            unmet.map_or(Ok(()), |why| Err(format!("`{name}` {why}")))?;
        }
        rewards.and_then(|own| own.unfit_as_rewards(log)).map_or(Ok(()), |why| Err(format!("--rewards {why}")))?;
        match self.settings.trained_until {
            Some(until) => {
                overlap(log, scope, until, |_| true).map_or(Ok(()), |cause| Err(format!("your model {cause}")))
            }
            None => {
                let doubt = "scores that were fitted to these rows would look better than they are; --trained-until has that checked";
                warnings.extend((!self.sheets.is_empty()).then(|| doubt.into()));
                Ok(())
            }
        }
    }

    pub fn run<'r>(&self, name: &str, replay: &Replay<'r>, progress: &dyn Fn(u64)) -> Result<Run<'r>, Error> {
        let Some(sheet) = self.sheet(name) else { return Ok(replay.run(self.config.policies[name], progress)?) };
        let unmatched = || {
            Error::Settings(format!("`{name}` has no number for any scored row of the log; check that the ids agree"))
        };
        Some(replay.follow(sheet, progress)).filter(|run| run.learnt_rows > 0).ok_or_else(unmatched)
    }

    pub fn doubts(&self, runs: &Runs<'_>, replay: &Replay<'_>, estimators: &[Estimator]) -> Vec<String> {
        let mut all = Vec::new();
        for (name, run) in &runs.runs {
            let mut own = Vec::new();
            match (self.config.policies.get(*name), runs.logged.rows.saturating_sub(run.learnt_rows)) {
                (Some(&policy), _) => own.extend(doubts(policy, run, replay.log, replay.pools)),
                (None, 0) => {}
                (None, rows) => {
                    own.push(format!("has no number for the visits of {rows} rows, where scores are taken to be tied"))
                }
            }
            if let Some((outside @ 1.., all)) = self.sheet(name).map(|sheet| sheet.items_outside(replay.log)) {
                own.push(format!(
                    "is judged without {outside} of its {all} items, which are in none of the log's pools"
                ));
            }
            let is_personal = self.detail(name).is_ok_and(|detail| detail > Detail::Rows);
            if is_personal && estimators.contains(&Estimator::Direct) && self.settings.rewards.is_none() {
                own.push(
                    "tells visitors apart, and the model behind direct does not, so direct gives it no credit for that"
                        .into(),
                );
            }
            all.extend(own.into_iter().map(|doubt| format!("`{name}` {doubt}")));
        }
        let luck = format!("the best of {} policies was also the luckiest; confirm it on later rows", runs.runs.len());
        all.extend((runs.runs.len() >= MANY_POLICIES).then_some(luck));
        all
    }

    fn sheet(&self, name: &str) -> Option<&Sheet> {
        self.sheets.iter().find(|(own, _)| *own == name).map(|(_, sheet)| sheet)
    }
}
