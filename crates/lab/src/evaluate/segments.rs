//! The segments by which a report breaks its results down.

use std::cmp::Reverse;
use std::path::Path;

use masthead_engine::catalog::{Edit, ItemsChange};
use masthead_engine::config::{Fit, Recipe, Segmenting};
use masthead_engine::keys::{BucketKey, ModelKey, UserKey};
use masthead_engine::learn::Warming;
use masthead_engine::record::{Control, Spot};
use masthead_engine::segmentation::{Count, Method, Segmentation};
use masthead_engine::{Config, Item, Lesson, Record, State};

use super::Error;
use super::replay::Replay;
use super::results::Runs;
use super::row::Row;
use crate::segment;
use crate::workshop::MOST_LESSONS;

const DEFAULT_MODEL: &str = "kmeans";
/// The default model has fewer segments on a thin log, so that each says something.
const DEFAULT_COUNTS: (usize, usize) = (3, 20);
const CLICKS_A_SEGMENT: usize = 1_000;
/// Past this many, the smallest are shown as one.
const MOST_SHOWN: usize = 24;

/// A name, and the segmentation that it stands for.
pub struct Source(String, Making);

enum Making {
    Given(Box<Segmentation>),
    ToFit(Fit),
}

impl Source {
    fn default_for(replay: &Replay<'_>) -> Source {
        let clicks = replay.scored().iter().filter(|row| row.click).count();
        let count = Count::UpTo((clicks / CLICKS_A_SEGMENT).clamp(DEFAULT_COUNTS.0, DEFAULT_COUNTS.1));
        let kmeans =
            Segmenting { method: Method::Kmeans, count, min_support: Segmenting::MIN_SUPPORT, min_clicker_ratio: None };
        Source(DEFAULT_MODEL.into(), Making::ToFit(Fit::Segments(kmeans)))
    }

    /// A model of the config, or else a file.
    pub fn named(name: &str, config: &Config) -> Result<Source, Error> {
        let file = Path::new(name);
        let given = match config.models.get(name) {
            Some(Recipe::Fitted(fit, _)) => return Ok(Source(name.into(), Making::ToFit(fit.clone()))),
            Some(Recipe::Rules(rules)) => Segmentation::by_rules(rules.clone()),
            Some(Recipe::File(path)) => segment::load(path)?,
            None if file.exists() => segment::load(file)?,
            Some(Recipe::LinUcb | Recipe::Trained(..)) => {
                return Err(Error::Settings(format!("--segments {name} is a model with no segments")));
            }
            None => {
                let models = Vec::from_iter(config.models.keys().map(String::as_str)).join(", ");
                return Err(Error::Settings(format!(
                    "--segments {name} is no file and no model; the models are {models}"
                )));
            }
        };
        Ok(Source(file.file_name().unwrap_or_default().to_string_lossy().into(), Making::Given(given.into())))
    }
}

pub struct Segments {
    /// The name of the model or the file.
    pub source: String,
    /// With their descriptions. The one with most rows comes first, and none is empty.
    pub names: Vec<(String, String)>,
    /// For each of the log's visits.
    of_visits: Vec<u8>,
}

impl Segments {
    /// Those that were asked for, or else of the first policy that has any, or else the default. A model that served
    /// a policy is taken as it stood at the end.
    pub fn choose(
        asked: Option<Source>,
        replay: &Replay<'_>,
        runs: &Runs<'_>,
        warnings: &mut Vec<String>,
    ) -> Option<Segments> {
        let config = replay.config;
        let served = runs.runs.iter().filter_map(|(policy, run)| {
            let key = config.policies.get(*policy)?.learning()?.segments?;
            let name = config.models.keys().find(|name| ModelKey::of(name) == key)?;
            Some((name, run.model.as_ref()?.segmentation()?))
        });
        let make = |Source(name, making): Source| match making {
            Making::Given(segmentation) => Segments::new(name, &segmentation, replay),
            Making::ToFit(fit) => match served.clone().find(|(own, _)| **own == name) {
                Some((_, segmentation)) => Segments::new(name, segmentation, replay),
                None => Segments::new(name, &fit_to_log(&fit, replay)?, replay),
            },
        };
        let Some(asked) = asked else {
            let of_policy =
                served.clone().find_map(|(name, segmentation)| Segments::new(name.clone(), segmentation, replay));
            return of_policy.or_else(|| make(Source::default_for(replay)));
        };
        let doubt = format!("the report has no segments, since `{}` does not tell the log's visitors apart", asked.0);
        let segments = make(asked);
        warnings.extend(segments.is_none().then_some(doubt));
        segments
    }

    /// `None` if all the scored rows are in one segment.
    fn new(source: String, segmentation: &Segmentation, replay: &Replay<'_>) -> Option<Segments> {
        let visits = &replay.log.held().visits;
        let of_features: Vec<_> = visits.all_features().iter().map(|each| segmentation.segment_of(each)).collect();
        let of_visits: Vec<_> = visits.all().iter().map(|visit| of_features[visit.features as usize]).collect();
        let mut sizes = vec![0_usize; segmentation.segments().len()];
        replay.scored().iter().for_each(|row| sizes[of_visits[row.visit as usize]] += 1);
        let mut by_size: Vec<_> = (0..sizes.len()).filter(|segment| sizes[*segment] > 0).collect();
        by_size.sort_by_key(|segment| Reverse(sizes[*segment]));

        let mut places = vec![0; sizes.len()];
        by_size.iter().enumerate().for_each(|(place, segment)| places[*segment] = place.min(MOST_SHOWN - 1) as u8);
        let segments = by_size.iter().take(MOST_SHOWN).map(|segment| &segmentation.segments()[*segment]);
        let mut names: Vec<_> = segments.map(|segment| (segment.name.clone(), segment.description.clone())).collect();
        if by_size.len() > MOST_SHOWN {
            names[MOST_SHOWN - 1] =
                ("the rest".into(), format!("the {} smallest segments", by_size.len() + 1 - MOST_SHOWN));
        }
        let of_visits = of_visits.into_iter().map(|segment| places[segment]).collect();
        (names.len() > 1).then_some(Segments { source, names, of_visits })
    }

    /// An index into `names`, for a scored row.
    pub fn of(&self, row: &Row) -> usize {
        self.of_visits[row.visit as usize].into()
    }
}

/// On visits from all over the log or, if a tenth of it or more is set aside from scoring, from that part.
fn fit_to_log(fit: &Fit, replay @ &Replay { log, pools, measures, .. }: &Replay<'_>) -> Option<Segmentation> {
    let (held, unscored) = (log.held(), log.len - replay.scored().len());
    let rows = if 10 * unscored >= log.len { &held.rows[..unscored] } else { &held.rows };
    let visits = rows.iter().map(|row| row.visit as usize + 1).max()?;
    let (step, modules) = (visits.div_ceil(MOST_LESSONS), log.module_keys());
    let mut lessons = Vec::<Lesson>::new();
    for row in rows.iter().filter(|row| (row.visit as usize).is_multiple_of(step)) {
        let (visit, listing, index) = (held.visits.of(row), log.listing(row), row.visit as usize / step);
        // Visits are numbered in the order of their first rows.
        if index == lessons.len() {
            lessons.push(Lesson {
                time: row.time,
                module: modules[listing.module as usize],
                bucket: BucketKey::of(&log.buckets.values[usize::from(row.bucket)]),
                // Anonymous visits that look alike are many people, and not one.
                user: visit.user.or(Some(UserKey(index as u64))),
                features: held.visits.features(visit).clone(),
                past_clicks: visit.past_clicks,
                conduct: visit.conduct(),
                showings: Default::default(),
            });
        }
        lessons[index].showings.push((Spot::new(row.slot, listing.key), row.click));
    }
    match fit {
        Fit::Values { feature, most } => segment::by_values(&lessons, feature, *most),
        Fit::Segments(segmenting) => {
            let mut state = State::default();
            for (module, number) in log.modules.values.iter().zip(0..) {
                let own = log.listings.values.iter().zip(&pools.items).filter(|(listing, _)| listing.module == number);
                let edit = Edit::Put(own.map(|(_, item)| Item { starts: None, ends: None, ..item.clone() }).collect());
                state.apply(&Record::Control(
                    rows[0].time,
                    Control::Items(ItemsChange { module: module.clone(), edit }),
                ));
            }
            segment::by_traffic(&lessons, segmenting, &Warming::new(&state, ModelKey::of(DEFAULT_MODEL)), measures.seed)
        }
    }
}
