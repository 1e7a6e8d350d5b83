//! A first look through the journal, for what a table must know before its first row.

use std::collections::BTreeMap;

use foldhash::HashMap;
use masthead_engine::catalog::Edit;
use masthead_engine::keys::{ItemKey, UserKey};
use masthead_engine::record::{Action, Control, Credit, VisitId};
use masthead_engine::users::{Click, LastClick};
use masthead_engine::{Record, Time};
use masthead_store::Archive;
use masthead_tables::FeatureKind;

use super::columns::Names;

#[derive(Default)]
pub(crate) struct Survey {
    pub visits: u64,
    pub(super) features: Names<FeatureKind>,
    pub(super) outcomes: Names<()>,
    /// A visit that was restored from its token names items without any pool.
    pub item_ids: HashMap<ItemKey, String>,
    /// The outcomes that came without a visit, by that of the click which earned them.
    pub(super) credits: HashMap<VisitId, Vec<(Click, Credit)>>,
    last_clicks: HashMap<UserKey, LastClick>,
    spans: BTreeMap<usize, Spans>,
}

#[derive(Clone, Copy)]
struct Spans {
    latest_visit: Time,
    earliest_visit_with_an_event: Time,
}

impl Survey {
    /// `progress` is told of segments.
    pub fn of(archive: &Archive<'_>, progress: impl Fn(u64, u64)) -> Result<Survey, masthead_store::Error> {
        let mut survey = Survey::default();
        for (done, segment) in (1..).zip(archive.segments()) {
            survey.add_segment(archive, segment)?;
            progress(done, archive.segments().len() as u64);
        }
        let modules = archive.state().catalog().modules();
        modules.flat_map(|(_, module)| module.items()).for_each(|item| survey.add_item(&item.id));
        Ok(survey)
    }

    fn add_segment(&mut self, archive: &Archive<'_>, segment: usize) -> Result<(), masthead_store::Error> {
        let mut spans = Spans { latest_visit: Time(i64::MIN), earliest_visit_with_an_event: Time::MAX };
        archive.read(segment, |records| {
            records.into_iter().for_each(|record| self.add(record, &mut spans));
            Ok::<_, masthead_store::Error>(())
        })?;
        self.spans.insert(segment, spans);
        Ok(())
    }

    /// The last segment that may hold an event for a visit of `segment`.
    pub fn reach(&self, segment: usize) -> usize {
        let latest = self.spans[&segment].latest_visit;
        let later = self.spans.range(segment..).rfind(|(_, spans)| spans.earliest_visit_with_an_event <= latest);
        later.map_or(segment, |(index, _)| *index)
    }

    fn add(&mut self, record: Record, spans: &mut Spans) {
        match record {
            Record::Visit(visit) => {
                self.visits += 1;
                spans.latest_visit = spans.latest_visit.max(visit.id.time);
                visit.features.iter().for_each(|(name, value)| self.features.add(name, FeatureKind::of(&value)));
            }
            Record::Event(event) => {
                spans.earliest_visit_with_an_event = spans.earliest_visit_with_an_event.min(event.visit.time);
                match (&event.action, event.user.zip(Click::of(&event))) {
                    (Action::Outcome { name, .. }, _) => self.outcomes.add(name, ()),
                    (_, Some((user, click))) => {
                        self.last_clicks
                            .entry(user)
                            .or_insert_with(|| LastClick::new(click.clone()))
                            .follow_with(click);
                    }
                    _ => {}
                }
            }
            Record::Credit(credit) => {
                if let Some(click) = self.last_clicks.get_mut(&credit.user).and_then(|last| last.credit(&credit)) {
                    self.outcomes.add(&credit.name, ());
                    self.credits.entry(click.visit).or_default().push((click.clone(), credit));
                }
            }
            Record::Pool(pool) => pool.items.iter().for_each(|id| self.add_item(id)),
            Record::Control(_, Control::Items(change)) => match change.edit {
                Edit::Remove(id) => self.add_item(&id),
                edit => edit.items().iter().for_each(|item| self.add_item(&item.id)),
            },
            Record::Control(..) | Record::Lesson(_) | Record::Followed(_) => {}
        }
    }

    fn add_item(&mut self, id: &str) {
        self.item_ids.entry(ItemKey::of(id)).or_insert_with(|| id.into());
    }
}
