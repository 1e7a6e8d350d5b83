//! Joins observations to their users and items.

use std::path::Path;

use foldhash::HashMap;
use masthead_engine::Features;
use masthead_models::segments::{Response, Responses};
use masthead_models::sparse::Sparse;
use masthead_tables::{Error, Observation, ObservationReader, Purpose, Result, read_items};

use super::{Method, Settings, Stage};
use crate::columns::Columns;

/// A taste has up to this many dimensions.
pub(super) const MOST_ITEM_TERMS: usize = 64;

pub(super) struct Observed {
    pub responses: Responses,
    /// A row for each item of the responses. Only tensor segmentation has them.
    pub items: Option<Sparse>,
}

/// Some rows of the table. Items are numbered as they first appear.
#[derive(Default)]
struct Run {
    items: HashMap<String, u32>,
    responses: Vec<Response>,
    strangers: usize,
    gaps: usize,
}

impl Observed {
    pub fn read(
        path: &Path,
        settings: &Settings,
        ids: &[String],
        warnings: &mut Vec<String>,
        progress: &(dyn Fn(Stage, u64, u64) + Sync),
    ) -> Result<Observed> {
        let users: HashMap<&str, u32> = ids.iter().map(String::as_str).zip(0..).collect();
        let mut all = Run::default();
        ObservationReader::open(path, &settings.tables, Purpose::Clicks)?.fold(
            &|done, total| progress(Stage::Observations, done, total),
            Run::default,
            |run, observation| run.add(observation, &users),
            |run| all.append(run),
        )?;
        let Run { items, responses, strangers, gaps } = all;
        let table = settings.users.display();
        if responses.is_empty() {
            return Err(Error::new(
                path,
                format_args!("no observation is of a user in {table}; check that the ids agree"),
            ));
        }
        if responses.iter().all(|response| response.clicks == 0.0) {
            return Err(Error::new(path, format_args!("no user in {table} has a click")));
        }
        warnings
            .extend((strangers > 0).then(|| format!("{strangers} observations of users not in {table} were left out")));
        warnings.extend((gaps > 0).then(|| format!("{gaps} observations from when tracking was broken were left out")));

        let responses = Responses::new(ids.len(), items.len(), responses);
        let items = match &settings.items {
            _ if settings.method != Method::Tensor => None,
            Some(path) => Some(item_features(path, settings, &items, warnings)?),
            None => Some(identities(&responses)),
        };
        Ok(Observed { responses, items })
    }
}

impl Run {
    fn add(&mut self, observation: &Observation<'_>, users: &HashMap<&str, u32>) {
        let Some(id) = observation.user else { return };
        match users.get(id) {
            None => self.strangers += 1,
            Some(_) if observation.gap => self.gaps += 1,
            Some(&user) => {
                let (item, exposure) = (self.item(observation.item), observation.weight as f32);
                self.responses.push(Response {
                    user,
                    item,
                    clicks: observation.response.unwrap_or(0.0) as f32 * exposure,
                    exposure,
                });
            }
        }
    }

    fn item(&mut self, id: &str) -> u32 {
        let next = self.items.len() as u32;
        self.items.get(id).copied().unwrap_or_else(|| *self.items.entry(id.into()).or_insert(next))
    }

    fn append(&mut self, other: Run) {
        let mut items: Vec<_> = other.items.iter().collect();
        items.sort_unstable_by_key(|(_, index)| **index);
        let own: Vec<u32> = items.into_iter().map(|(id, _)| self.item(id)).collect();
        self.responses
            .extend(other.responses.into_iter().map(|each| Response { item: own[each.item as usize], ..each }));
        self.strangers += other.strangers;
        self.gaps += other.gaps;
    }
}

fn item_features(
    path: &Path,
    settings: &Settings,
    observed: &HashMap<String, u32>,
    warnings: &mut Vec<String>,
) -> Result<Sparse> {
    let (items, none) = (read_items(path, &settings.tables.for_items_beside_users())?, Features::default());
    let mut rows = vec![None; observed.len()];
    for item in &items {
        if let Some(&index) = observed.get(item.id.as_str()) {
            rows[index as usize] = Some(&item.features);
        }
    }
    let columns = Columns::of(rows.iter().map(|row| row.unwrap_or(&none)).collect(), 0.0, MOST_ITEM_TERMS);
    match rows.iter().filter(|row| row.is_none()).count() {
        missing if missing == rows.len() => {
            return Err(Error::new(path, "none of these items is in the observations; check that the ids agree"));
        }
        _ if columns.terms.is_empty() => {
            return Err(Error::new(path, "the observed items have no features; add some, or leave out --items"));
        }
        0 => {}
        missing => {
            warnings.push(format!("{missing} observed items are not in {}, and have no features", path.display()))
        }
    }
    Ok(columns.rows)
}

/// Without features, each of the most clicked items is a feature of its own.
pub(super) fn identities(responses: &Responses) -> Sparse {
    let totals = responses.totals();
    let mut by_clicks: Vec<usize> = (0..totals.len()).collect();
    by_clicks.sort_by(|&one, &other| totals[other].clicks.total_cmp(&totals[one].clicks));
    by_clicks.truncate(MOST_ITEM_TERMS);
    let row = |item| by_clicks.iter().position(|&top| top == item).map(|column| (column as u32, 1.0));
    Sparse::from_rows(by_clicks.len(), (0..totals.len()).map(row))
}
