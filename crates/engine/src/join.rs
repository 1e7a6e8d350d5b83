//! Joins events to their visits.
//!
//! A day of visits does not fit in memory, so the visitor carries a [`Ticket`], against which any server can check an
//! event. All that is looked up is the visit's [`Marks`], which exist only once it has had an event.

use masthead_models::rivalry::Appeal;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::installed::Profile;
use crate::interpretation::Conduct;
use crate::keys::{BucketKey, ItemKey, ModuleKey, OutcomeKey, UserKey, VariantKey};
use crate::record::{Action, Chooser, Event, Placement, Revision, Slate, Spot, Visit, VisitId};
use crate::users::Familiarity;
use crate::{Features, Time, limits};

/// What a visit showed. Sealed, it is the visit token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub visit: VisitId,
    user: Option<UserKey>,
    bucket: BucketKey,
    profile: Profile,
    slates: SmallVec<Shown, 1>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Shown {
    module: ModuleKey,
    wait_for_views: bool,
    past_clicks: Option<u8>,
    appeal: Option<Appeal>,
    items: SmallVec<Placed, 8>,
}

type Placed = (ItemKey, Option<VariantKey>, Familiarity, Chooser);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    View,
    Click,
    ClickOther,
    Outcome,
}

/// An event as its sender describes it.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    pub kind: Kind,
    pub module: Option<&'a str>,
    /// A view without one is of the whole slate.
    pub item: Option<&'a str>,
    pub name: Option<&'a str>,
    pub value: Option<f64>,
}

impl<'a> Claim<'a> {
    pub const CLICK_OTHER: Claim<'a> =
        Claim { kind: Kind::ClickOther, module: None, item: None, name: None, value: None };

    pub fn click(module: &'a str, item: &'a str) -> Claim<'a> {
        Claim { kind: Kind::Click, module: Some(module), item: Some(item), ..Claim::CLICK_OTHER }
    }

    /// Its name and value.
    pub fn outcome(&self) -> Result<(&'a str, f64), String> {
        let name = self.name.ok_or("name: is needed for an outcome")?;
        limits::check_id(name).map_err(|reason| format!("name: {reason}"))?;
        Ok((name, self.value.filter(|value| value.is_finite()).ok_or("value: an outcome needs a number")?))
    }

    pub fn view(module: &'a str, item: Option<&'a str>) -> Claim<'a> {
        Claim { kind: Kind::View, module: Some(module), item, ..Claim::CLICK_OTHER }
    }
}

/// A claim that its ticket bears out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    mark: Mark,
    outcome: Option<(String, f64)>,
}

/// An event's identity within its visit. `slate` is an index into the ticket, and slots count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mark {
    ViewOfSlate { slate: u8 },
    View { slate: u8, slot: u8 },
    Click { slate: u8, slot: u8 },
    ClickOther,
    Outcome { slate: u8, slot: u8, name: OutcomeKey },
}

/// The events that a visit has had.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks(SmallVec<Mark, 1>);

#[derive(Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly every event is new, so a box would only add an allocation")]
pub enum Joined {
    New(Event),
    Duplicate,
    Rejected(String),
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Notes an event that was joined earlier, to rebuild marks from the journal.
    pub fn recall(&mut self, event: &Event) {
        if !self.has(event.mark) {
            self.0.push(event.mark);
        }
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.0.contains(&mark)
    }

    /// Whether a view or a click says that the slot was seen.
    pub fn show(&self, slate: u8, slot: u8) -> bool {
        let signs = [Mark::ViewOfSlate { slate }, Mark::View { slate, slot }, Mark::Click { slate, slot }];
        self.0.iter().any(|mark| signs.contains(mark))
    }

    pub fn conduct(&self, slate: u8) -> Conduct {
        let deepest = self.0.iter().filter_map(|mark| match *mark {
            Mark::Click { slate: clicked, slot } if clicked == slate => Some(slot),
            _ => None,
        });
        Conduct::of(deepest.max(), self.0.iter().any(|mark| matches!(mark, Mark::Click { .. } | Mark::ClickOther)))
    }
}

impl Ticket {
    pub fn of(visit: &Visit) -> Ticket {
        let shown = |slate: &Slate| Shown {
            module: slate.module,
            wait_for_views: slate.wait_for_views,
            past_clicks: slate.past_clicks,
            appeal: slate.appeal,
            items: slate
                .placements
                .iter()
                .map(|placement| (placement.item, placement.variant, placement.familiarity, placement.chooser))
                .collect(),
        };
        Ticket {
            visit: visit.id,
            user: visit.user,
            bucket: visit.bucket,
            profile: visit.profile.clone(),
            slates: visit.slates.iter().map(shown).collect(),
        }
    }

    pub fn modules(&self) -> impl Iterator<Item = ModuleKey> {
        self.slates.iter().map(|slate| slate.module)
    }

    /// As much of the visit as the ticket knows, for when a crash has lost the original.
    pub fn restore_visit(&self) -> Visit {
        let slate = |shown: &Shown| Slate {
            module: shown.module,
            wait_for_views: shown.wait_for_views,
            past_clicks: shown.past_clicks,
            slots: shown.items.len() as u8,
            appeal: shown.appeal,
            pool: None,
            eligible: None,
            candidates: None,
            placements: shown
                .items
                .iter()
                .map(|&(item, variant, familiarity, chooser)| Placement {
                    item,
                    variant,
                    familiarity,
                    chooser,
                    propensity: None,
                })
                .collect(),
        };
        let slates = self.slates.iter().map(slate).collect();
        Visit {
            id: self.visit,
            user: self.user,
            bucket: self.bucket,
            features: Features::default(),
            profile: self.profile.clone(),
            slates,
            versions: None,
        }
    }

    /// Visits take events only for a while.
    pub fn check_open(&self, closed_before: Time) -> Result<(), String> {
        if self.visit.time < closed_before {
            return Err(format!("visit: has expired; events now count only for visits since {closed_before}"));
        }
        Ok(())
    }

    /// Checks that the claim is complete, and is about something that this visit showed.
    pub fn check(&self, claim: &Claim<'_>) -> Result<Checked, String> {
        let plain = |mark| Ok(Checked { mark, outcome: None });
        if claim.kind == Kind::ClickOther {
            return plain(Mark::ClickOther);
        }
        let module = claim.module.ok_or("module: is needed for this type of event")?;
        let slate = self.modules().position(|key| key == ModuleKey::of(module));
        let slate = slate.ok_or_else(|| format!("module: this visit did not show `{module:.64}`"))? as u8;
        if claim.kind == Kind::View && claim.item.is_none() {
            return plain(Mark::ViewOfSlate { slate });
        }
        let item = claim.item.ok_or("item: is needed for this type of event")?;
        let key = ItemKey::of(item);
        let slot = self.slates[usize::from(slate)].items.iter().position(|shown| shown.0 == key);
        let slot =
            slot.ok_or_else(|| format!("item: this visit did not show `{item:.64}` in `{module:.64}`"))? as u8 + 1;
        match claim.kind {
            Kind::View => plain(Mark::View { slate, slot }),
            Kind::Click => plain(Mark::Click { slate, slot }),
            _ => {
                let (name, value) = claim.outcome()?;
                let mark = Mark::Outcome { slate, slot, name: OutcomeKey::of(name) };
                Ok(Checked { mark, outcome: Some((name.into(), value)) })
            }
        }
    }

    /// Adds a claim, checked against this ticket, to the visit's marks. In whatever order they come, each counts once.
    pub fn join(&self, checked: &Checked, marks: &mut Marks, now: Time) -> Joined {
        if marks.has(checked.mark) {
            return Joined::Duplicate;
        }
        let shown = |slate: u8| &self.slates[usize::from(slate)];
        let spot = |slate, slot: u8| shown(slate).spot(slot);
        let action = match checked.mark {
            Mark::ViewOfSlate { .. } | Mark::View { .. } => Action::View,
            Mark::Click { slate, slot } => Action::Click { module: shown(slate).module, spot: spot(slate, slot) },
            Mark::ClickOther => Action::ClickOther { modules: self.modules().collect() },
            Mark::Outcome { slate, slot, .. } => {
                if marks.0.iter().filter(|mark| matches!(mark, Mark::Outcome { .. })).count()
                    >= limits::OUTCOMES_A_VISIT
                {
                    return Joined::Rejected(format!("the limit is {} outcomes a visit", limits::OUTCOMES_A_VISIT));
                }
                let (name, value) = checked.outcome.clone().expect("a checked outcome has a name and a value");
                Action::Outcome { module: shown(slate).module, spot: spot(slate, slot), name, value }
            }
        };
        let before = marks.clone();
        marks.0.push(checked.mark);
        let revisions = (0..).zip(&self.slates).filter_map(|(index, slate)| slate.revision(index, &before, marks));
        Joined::New(Event {
            arrived: now,
            visit: self.visit,
            mark: checked.mark,
            user: self.user,
            bucket: self.bucket,
            profile: self.profile.clone(),
            action,
            revisions: revisions.collect(),
        })
    }
}

impl Shown {
    fn spot(&self, slot: u8) -> Spot {
        let (item, variant, familiarity, chooser) = self.items[usize::from(slot) - 1];
        Spot { slot, item, variant, familiarity, chooser }
    }

    /// What the last of the marks `after` changes about this slate, which is at `index` in its ticket.
    fn revision(&self, index: u8, before: &Marks, after: &Marks) -> Option<Revision> {
        let spots = (1..=self.items.len() as u8).map(|slot| self.spot(slot));
        let counts = |marks: &Marks, spot: &Spot| !self.wait_for_views || marks.show(index, spot.slot);
        let clicked = matches!(after.0.last(), Some(Mark::Click { slate, .. }) if *slate == index);
        let amends = clicked || before.conduct(index) != after.conduct(index);
        let revision = Revision {
            module: self.module,
            past_clicks: self.past_clicks,
            appeal: self.appeal,
            before: before.conduct(index),
            after: after.conduct(index),
            shown: spots.clone().filter(|spot| amends && counts(before, spot)).collect(),
            newly_shown: spots.filter(|spot| counts(after, spot) && !counts(before, spot)).collect(),
        };
        (amends || !revision.newly_shown.is_empty()).then_some(revision)
    }
}
