//! Gathers what a report shows, and writes its page.

use std::path::{Path, PathBuf};

use masthead_engine::{Config, Item};

use super::breakdown::{Breakdown, Weighed, slot_bias};
use super::periods::Periods;
use super::replay::Replay;
use super::results::Runs;
use super::row::Row;
use super::segments::{Segments, Source};
use super::tastes::{self, Tastes};
use super::topics::Topics;
use super::{Error, Evaluation, page};
use crate::charts::PageFile;

/// With this many clicks on random rows, the heat map does without the rest, whose items were chosen for the visitor.
const ENOUGH_RANDOM_CLICKS: usize = 5_000;

#[derive(Clone, Debug, Default)]
pub struct ReportSettings {
    pub path: PathBuf,
    /// A model of the config, a preset one, or a file. By default, those of the first policy that has any, or else
    /// `kmeans`.
    pub segments: Option<String>,
    /// A feature of the items. By default, the most fitting.
    pub topic: Option<String>,
}

/// Begun before the work, so that a mistake is refused at once. The file appears only when it is complete.
pub struct Report<'s> {
    settings: &'s ReportSettings,
    segments: Option<Source>,
    file: PageFile,
}

impl<'s> Report<'s> {
    /// The depths of its precision, unless others are asked for.
    pub const DEPTHS: [u8; 6] = [1, 2, 3, 4, 5, 10];

    pub fn begin(settings: &'s ReportSettings, config: &Config, items: Option<&[Item]>) -> Result<Report<'s>, Error> {
        let ReportSettings { path, segments, topic } = settings;
        let file = PageFile::create(path)?;
        if let Some(topic) = topic {
            Topics::check(topic, items.unwrap_or_default()).map_err(Error::Settings)?;
        }
        let segments = segments.as_deref().map(|name| Source::named(name, config)).transpose()?;
        Ok(Report { settings, segments, file })
    }

    /// Adds the breakdown of the policies of `names` to the evaluation, and writes the page.
    pub fn finish(
        mut self,
        log_path: &Path,
        replay: &Replay<'_>,
        runs: &Runs<'_>,
        names: &[&str],
        evaluation: &mut Evaluation,
    ) -> Result<(), Error> {
        let segments = Segments::choose(self.segments.take(), replay, runs, &mut evaluation.warnings);
        let breakdown = self.break_down(replay, runs, names, segments.as_ref());
        // The page is for others, who need not know the folders above the log.
        let name = log_path.file_name().unwrap_or_default().to_string_lossy();
        self.file.write(&page::page(&name, evaluation, &breakdown))?;
        evaluation.breakdown = Some(breakdown);
        Ok(())
    }

    fn break_down(
        &self,
        replay: &Replay<'_>,
        runs: &Runs<'_>,
        names: &[&str],
        segments: Option<&Segments>,
    ) -> Breakdown {
        let rows = replay.scored();
        let estimator = replay.measures.weights_under.expect("a report keeps weights");
        let names = names.iter().copied().filter(|name| *name != runs.baseline).chain([runs.baseline]);
        let weights = |name| (name, runs.of(name).map(|run| run.scores.weights.as_slice()));
        let weighed = Weighed { rows, estimator, policies: names.clone().map(weights).collect() };
        let overall: Vec<_> = names.map(|name| runs.result(name, estimator)).collect();
        let clicks = overall.iter().map(|result| result.estimate.ctr.unwrap_or(0.0) * result.estimate.effective_rows);
        let periods =
            Periods::of([rows[0].time, rows[rows.len() - 1].time], clicks.fold(f64::INFINITY, f64::min) as usize);
        let slots = rows.iter().map(|row| usize::from(row.slot)).max().unwrap_or(0);
        let starts = (0..periods.count).map(|index| periods.start(index));
        let by_segment = |segments: &Segments| {
            let (names, descriptions): (_, Vec<_>) = segments.names.iter().cloned().unzip();
            let mut parts = weighed.by(names, |row| segments.of(row));
            parts.iter_mut().zip(descriptions).for_each(|(part, description)| part.description = description);
            parts
        };
        Breakdown {
            estimator,
            span: [rows[0].time, rows[rows.len() - 1].time],
            overall,
            period: periods.length,
            periods: weighed.by(starts.collect(), |row| periods.index(row.time)),
            slots: weighed.by((1..=slots).collect(), |row| usize::from(row.slot) - 1),
            segmentation: segments.map(|segments| segments.source.clone()),
            segments: segments.map(by_segment).unwrap_or_default(),
            slot_bias: slot_bias(replay.log, rows.iter().filter(|row| is_random(replay, row))),
            tastes: segments.map(|segments| self.tastes(replay, segments)),
        }
    }

    fn tastes(&self, replay: &Replay<'_>, segments: &Segments) -> Tastes {
        let (rows, items) = (replay.scored(), &replay.pools.items);
        let clicked = || rows.iter().filter(|row| row.click);
        let random_clicks = clicked().filter(|row| is_random(replay, row)).count();
        let random_rows = random_clicks >= ENOUGH_RANDOM_CLICKS || 2 * random_clicks > clicked().count();
        let is_used = |row: &&Row| !random_rows || is_random(replay, row);
        let mut clicks = vec![0; items.len()];
        clicked().filter(is_used).for_each(|row| clicks[row.listing as usize] += 1);
        let topics = Topics::new(self.settings.topic.as_deref(), items, &clicks);
        let placed = rows.iter().filter(is_used).map(|row| (row, segments.of(row)));
        let cells = tastes::fit(replay.log, placed, segments.names.len(), &topics);
        let Topics { feature, topics } = topics;
        Tastes { feature, random_rows, topics: topics.into_iter().map(|(name, _)| name).collect(), cells }
    }
}

fn is_random(replay: &Replay<'_>, row: &Row) -> bool {
    replay.random_buckets[usize::from(row.bucket)]
}

impl Replay<'_> {
    /// A log is held in memory for a report, which scores every slot.
    pub(super) fn scored(&self) -> &[Row] {
        let rows = &self.log.held().rows;
        &rows[rows.partition_point(|row| !self.measures.scope.has(row))..]
    }
}
