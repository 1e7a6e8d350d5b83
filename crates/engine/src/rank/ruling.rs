//! What the active rules mean for one module's pool, worked out ahead of its visits.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Ask;
use super::lineup::Lineup;
use super::picker::Picker;
use super::viewer::Viewer;
use crate::condition::Conditions;
use crate::features::Term;
use crate::keys::ItemKey;
use crate::rules::{Effect, Rule};
use crate::{Features, Time};

/// The user's feature that says which languages they read.
const LANGUAGE: &str = "language";

/// Why an item is kept from a visit. A pin overrides only the first.
const STALE: u8 = 1;
const BARRED: u8 = 2;

/// Items are indices into the lineup. A list for each item is empty if no rule needs it.
#[derive(Debug, Default)]
pub(super) struct Ruling {
    pub is_switched: bool,
    /// Each with its slot, counted from 0, in order of slot.
    pub pins: Vec<(u8, u16)>,
    /// Each with its share of visits.
    pub minimums: Vec<(u16, f64)>,
    pub boosts: Vec<f32>,
    pub caps: Caps,
    barred: Vec<u16>,
    expiries: Vec<Time>,
    targets: Vec<(Conditions, Vec<u16>)>,
    /// The items of each language.
    languages: Vec<(String, Vec<u16>)>,
    hides_read: bool,
    most_times: Option<u8>,
    exempt: Vec<u16>,
}

/// Groups of items, of each of which a slate may hold only so many.
#[derive(Debug, Default)]
pub(super) struct Caps {
    pub room: Vec<u8>,
    groups: Vec<SmallVec<u32, 2>>,
}

/// What one visit may be shown.
pub(super) struct Admission {
    /// In the editors' order. None for the whole pool.
    pub eligible: Option<Vec<u16>>,
    /// Those that hold for this visit. Their items are among the eligible.
    pub pins: SmallVec<(u8, u16), 4>,
}

impl Caps {
    #[inline]
    pub fn groups_of(&self, item: u16) -> &[u32] {
        self.groups.get(usize::from(item)).map_or(&[], |groups| groups)
    }

    fn add(&mut self, count: u8, members: &[u16], items: usize) {
        if members.len() > count.into() {
            self.groups.resize(items, SmallVec::new());
            members.iter().for_each(|&item| self.groups[usize::from(item)].push(self.room.len() as u32));
            self.room.push(count);
        }
    }
}

impl Ruling {
    /// `rules` are those that hold at `now`, for any modules, oldest first.
    pub fn new<'a>(rules: impl IntoIterator<Item = &'a Arc<Rule>>, lineup: &Lineup, now: Time) -> Ruling {
        let (mut ruling, mut picker) = (Ruling::default(), Picker::new(lineup));
        for rule in rules.into_iter().filter(|rule| rule.is_for(&lineup.module.id)) {
            let named = rule.item().map(|id| lineup.index(ItemKey::of(id)));
            if named != Some(None) {
                ruling.add(rule, named.flatten(), &mut picker, now);
            }
        }
        ruling.pins.sort_unstable();
        ruling
    }

    pub fn switched(self) -> Ruling {
        Ruling { is_switched: true, ..self }
    }

    fn add(&mut self, rule: &Rule, named: Option<u16>, picker: &mut Picker<'_>, now: Time) {
        let lineup = picker.lineup;
        let (size, listing) = (lineup.listings.len(), |index: u16| &lineup.listings[usize::from(index)].1);
        let mut picked = |conditions: &Conditions| picker.pick(conditions, named);
        match &rule.effect {
            Effect::Pin { slot, .. } => {
                self.pins.retain(|&(other_slot, other)| other_slot != slot - 1 && Some(other) != named);
                self.pins.extend(named.map(|item| (slot - 1, item)));
            }
            Effect::Pull { .. } => self.barred.extend(named),
            Effect::Minimum { share, .. } => self.minimums.extend(named.map(|item| (item, *share))),
            Effect::Boost { factor, half_life, .. } => {
                let factor = factor.powf((-(now - rule.start()).as_seconds() / half_life.as_seconds()).exp2());
                if let Some(item) = named.filter(|_| (factor - 1.0).abs() > 1e-3) {
                    self.boosts.resize(size, 1.0);
                    let boost = &mut self.boosts[usize::from(item)];
                    *boost = (*boost * factor as f32).clamp(1e-6, 1e6);
                }
            }
            Effect::MaxAge { age, items } => {
                self.expiries.resize(size, Time::MAX);
                for item in picked(items) {
                    let expiry = &mut self.expiries[usize::from(item)];
                    *expiry = (listing(item).published() + *age).min(*expiry);
                }
            }
            Effect::AtMost { count, items, each: None } => self.caps.add(*count, &picked(items), size),
            Effect::AtMost { count, items, each: Some(feature) } => {
                let categories = grouped(picked(items), |item| listing(item).item.features.categories(feature));
                categories.iter().for_each(|(_, members)| self.caps.add(*count, members, size));
            }
            Effect::Target { items, users, .. } => self.targets.push((users.clone(), picked(items))),
            Effect::Language {} => {
                let language = |item| listing(item).item.language.as_deref().map(|tag| primary(tag).to_lowercase());
                self.languages = grouped(0..size as u16, |item| language(item).filter(|own| !own.is_empty()));
            }
            Effect::HideRead {} => self.hides_read = true,
            Effect::FrequencyCap { times } => self.most_times = Some(self.most_times.unwrap_or(u8::MAX).min(*times)),
            Effect::Exempt { items, .. } => self.exempt.extend(picked(items)),
            Effect::EditorsOrder {} => self.is_switched = true,
        }
    }

    /// Whether it does more to a slate than to keep items out of it.
    pub fn composes(&self) -> bool {
        let Ruling { is_switched, pins, minimums, boosts, caps, .. } = self;
        *is_switched || !(pins.is_empty() && minimums.is_empty() && boosts.is_empty() && caps.room.is_empty())
    }

    /// Makes the exempt items new to the viewer, both for ranking and for learning.
    pub fn refresh(&self, viewer: &mut Viewer) {
        for &item in &self.exempt {
            viewer.familiarity.get_mut(usize::from(item)).into_iter().for_each(|own| own.history = 0);
        }
    }

    pub fn admit(&self, lineup: &Lineup, ask: &Ask<'_>, viewer: &Viewer, features: &Features, now: Time) -> Admission {
        let candidates = ask.candidates.map(|candidates| lineup.eligible(candidates));
        let mut bars = self.bars(lineup, ask, viewer, features, now);
        let is_open = |item: u16| bars.get(usize::from(item)).is_none_or(|bars| bars & BARRED == 0);
        let holds = |&(slot, item): &(u8, u16)| {
            usize::from(slot) < ask.slots && is_open(item) && candidates.as_ref().is_none_or(|all| all.contains(&item))
        };
        let pins: SmallVec<_, 4> = self.pins.iter().copied().filter(holds).collect();
        pins.iter().for_each(|&(_, item)| bars.get_mut(usize::from(item)).into_iter().for_each(|bars| *bars = 0));
        if bars.iter().all(|&bars| bars == 0) {
            return Admission { eligible: candidates, pins };
        }
        let mut eligible = candidates.unwrap_or_else(|| (0..bars.len() as u16).collect());
        eligible.retain(|&item| bars[usize::from(item)] == 0);
        Admission { eligible: Some(eligible), pins }
    }

    /// For each item, or empty if none is kept out.
    fn bars(
        &self,
        lineup: &Lineup,
        ask: &Ask<'_>,
        viewer: &Viewer,
        features: &Features,
        now: Time,
    ) -> SmallVec<u8, 64> {
        let mut bars = SmallVec::new();
        let mut bar = |item: usize, why: u8| {
            if bars.is_empty() {
                bars = smallvec::from_elem(0, lineup.listings.len());
            }
            bars[item] |= why;
        };
        let excluded = ask.exclude.iter().chain(&ask.related_to).filter_map(|&item| lineup.index(item));
        excluded.chain(self.barred.iter().copied()).for_each(|item| bar(item.into(), BARRED));
        if let Some(filter) = ask.filter {
            let listings = lineup.listings.iter().enumerate();
            listings
                .filter(|(_, (_, own))| !filter.are_met_by(&own.item.features))
                .for_each(|(item, _)| bar(item, BARRED));
        }
        if !(self.targets.is_empty() && self.languages.is_empty()) {
            let is_ruled_on = |name: &[u8]| {
                name.eq_ignore_ascii_case(LANGUAGE.as_bytes()) || self.targets.iter().any(|(own, _)| own.are_on(name))
            };
            let terms: SmallVec<_, 8> = features.terms_named(is_ruled_on).collect();
            let languages = terms.iter().filter_map(|(name, term)| match term {
                Term::Label(tag) if name.eq_ignore_ascii_case(LANGUAGE) && !tag.is_empty() => Some(primary(tag)),
                _ => None,
            });
            let read: SmallVec<_, 4> = languages.collect();
            let is_foreign = |own: &str| !read.is_empty() && !read.iter().any(|read| read.eq_ignore_ascii_case(own));
            let foreign = self.languages.iter().filter(|(own, _)| is_foreign(own)).map(|(_, items)| items);
            let for_others = self.targets.iter().filter(|(users, _)| !users.hold(&terms)).map(|(_, items)| items);
            foreign.chain(for_others).flatten().for_each(|&item| bar(item.into(), BARRED));
        }
        self.expiries.iter().enumerate().filter(|(_, expiry)| **expiry <= now).for_each(|(item, _)| bar(item, STALE));
        if self.hides_read || self.most_times.is_some() {
            for (item, own) in viewer.familiarity.iter().enumerate() {
                if self.hides_read && own.is_read() || own.times() >= self.most_times.unwrap_or(u8::MAX) {
                    bar(item, STALE);
                }
            }
        }
        bars
    }
}

/// `pt` of `pt-BR`.
fn primary(tag: &str) -> &str {
    tag.trim().split(['-', '_']).next().unwrap_or_default()
}

/// The items of each name, in the order in which names first come.
fn grouped<Names: IntoIterator<Item = String>>(
    items: impl IntoIterator<Item = u16>,
    names: impl Fn(u16) -> Names,
) -> Vec<(String, Vec<u16>)> {
    let (mut groups, mut places) = (Vec::<(String, Vec<u16>)>::new(), HashMap::default());
    for item in items {
        for name in names(item) {
            let at = *places.entry(name).or_insert_with_key(|name| {
                groups.push((name.clone(), Vec::new()));
                groups.len() - 1
            });
            if groups[at].1.last() != Some(&item) {
                groups[at].1.push(item);
            }
        }
    }
    groups
}
