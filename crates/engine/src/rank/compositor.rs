//! Fills one module's slots, page after page, within its caps and with what other modules leave it.

use masthead_models::bandits::{Hands, Ranking};

use super::brief::Brief;
use super::preference::Preference;
use super::ruling::Caps;
use crate::keys::ItemKey;

/// Dealing a stretch may look at this many items, and this many more for each of the pool. Only caps that rule out nearly
/// every slate use them up, and then some items have no chance until the next epoch's shuffle.
const PATIENCE: (usize, usize) = (1_024, 16);

/// The order in which a page's items are placed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// The item whose turn it is to get its minimum of exposure, and those of a module that has none to spare.
    Needed = 1,
    /// In a random order, one that no earlier page has.
    Lead,
    Rest,
}

pub(super) struct Compositor<'a> {
    brief: &'a Brief<'a>,
    preference: &'a Preference<'a>,
    free_slots: usize,
    caps: &'a Caps,
    /// For each item, the page and stage at which it was last taken. A fixed one is taken for good.
    taken: Vec<u32>,
    /// For each item, once another module has taken any.
    eligibility: Vec<bool>,
    /// Where the stretches of its minimums start. Modules take turns, in case they owe the same item.
    first_lot: f64,
    /// Whether the other modules could be filled without its items.
    pub can_be_spared: bool,
    hands: Hands,

    /// The lots of a stretch are alike in these. Without rankings, the order is random.
    case: Option<usize>,
    rankings: Vec<Ranking<'a>>,
    minimum: Option<u16>,
    deck: Deck,

    page: u32,
    draw: usize,
    room: Vec<u8>,
    picked: Vec<u16>,
    /// How far down the ranking, or round the deck from its lead, the page has looked.
    passed: usize,
    has_led: bool,
    /// The eligible items that other modules have taken.
    lost: usize,
}

/// The eligible items in the epoch's random order, to be dealt until each has been in a hand.
#[derive(Default)]
struct Deck {
    items: Vec<u16>,
    /// For each item of the lineup.
    is_dealt: Vec<bool>,
    /// The first place whose item may not have been dealt.
    lead: usize,
    /// Whether all have been dealt once. Another module may want more pages, and then they are dealt again.
    is_through: bool,
    patience: usize,
}

impl<'a> Compositor<'a> {
    pub fn new(brief: &'a Brief<'a>, preference: &'a Preference<'a>, first_lot: f64) -> Compositor<'a> {
        let mut taken = vec![0; brief.board.lineup.all.len()];
        brief.fixed.iter().for_each(|&(_, item, _)| taken[usize::from(item)] = u32::MAX);
        Compositor {
            brief,
            preference,
            free_slots: brief.ask.slots - brief.fixed.len(),
            caps: &brief.ruling.caps,
            room: brief.room(),
            taken,
            eligibility: Vec::new(),
            hands: Hands::with_room(if preference.scores.is_some() { 8 } else { 32 }, brief.ask.slots),
            case: None,
            rankings: Vec::new(),
            minimum: None,
            deck: Deck::default(),
            page: 0,
            draw: 0,
            picked: Vec::with_capacity(brief.ask.slots),
            passed: 0,
            has_led: false,
            lost: 0,
            first_lot,
            can_be_spared: false,
        }
    }

    /// The lots, from 0 to 1, at which what it would do changes.
    pub fn cuts(&self) -> impl Iterator<Item = f64> {
        self.minimums().map(|(_, end)| (self.first_lot + end).fract()).chain(self.preference.cuts())
    }

    pub fn begin_stretch(&mut self, lot: f64) {
        let due = self.minimums().find(|(_, end)| (lot - self.first_lot).rem_euclid(1.0) < *end).map(|(item, _)| item);
        self.minimum = due.filter(|item| self.brief.pool().contains(item));
        if self.case.replace(self.preference.case(lot)) != self.case {
            self.rankings.clear();
            self.rankings.extend(self.preference.rankings(lot, self.brief));
        }
        if self.rankings.is_empty() {
            self.deck.gather(self.brief);
            self.deck.is_through = false;
        }
    }

    /// Whether the stretch needs another page after this many.
    pub fn wants_page(&self, pages: usize) -> bool {
        match self.rankings.len() {
            0 => !self.deck.is_through && !self.deck.is_spent(),
            draws => pages < draws,
        }
    }

    #[inline]
    pub fn begin_page(&mut self, number: usize) {
        if self.rankings.is_empty() && number > 0 && self.deck.is_spent() {
            self.deck.gather(self.brief);
            self.deck.is_through = true;
        }
        self.page += Stage::Rest as u32 + 1;
        (self.draw, self.passed) =
            (if number < self.rankings.len() { number } else { number % self.rankings.len().max(1) }, 0);
        self.picked.clear();
        (self.has_led, self.lost) = (false, 0);
    }

    /// The item that is owed a place on this page.
    #[inline]
    pub fn minimum(&self) -> Option<u16> {
        self.minimum.filter(|&item| self.free_slots > 0 && self.fits(item))
    }

    /// Whether it would be left with an empty slot if it lost another item, and the others need not be.
    pub fn is_short(&self) -> bool {
        self.can_be_spared && self.brief.pool().len() <= self.brief.ask.slots + self.lost
    }

    /// Whether every item of a random order has been dealt once.
    pub fn is_through(&self) -> bool {
        self.deck.is_through
    }

    /// The first item of a random order. It gives one once a page.
    #[inline]
    pub fn lead(&mut self) -> Option<u16> {
        let has_slot = self.picked.len() < self.free_slots;
        if std::mem::replace(&mut self.has_led, true) {
            return None;
        }
        for at in self.deck.lead..if self.rankings.is_empty() { self.deck.items.len() } else { 0 } {
            let item = self.deck.items[at];
            // Another module's lead is free again on the next page. Whatever else does not fit now never will.
            let must_wait = self.taken[usize::from(item)] == self.page + Stage::Lead as u32;
            if !self.deck.is_dealt[usize::from(item)] && has_slot && self.fits(item) {
                return Some(item);
            } else if !must_wait || !has_slot {
                self.deck.is_dealt[usize::from(item)] = true;
            }
            self.deck.lead += usize::from(at == self.deck.lead && self.deck.is_dealt[usize::from(item)]);
        }
        None
    }

    /// Its choice for the next slot.
    #[inline(always)]
    pub fn next(&mut self) -> Option<u16> {
        while self.picked.len() < self.free_slots {
            let item = match self.rankings.get_mut(self.draw) {
                Some(ranking) => ranking.get(self.passed)?,
                None => self.deck.get(self.passed)?,
            };
            if self.fits(item) {
                return Some(item);
            }
            self.passed += 1;
            self.deck.patience = self.deck.patience.saturating_sub(1);
        }
        None
    }

    #[inline(always)]
    pub fn place(&mut self, item: u16, stage: Stage) {
        self.taken[usize::from(item)] = self.page + stage as u32;
        self.caps.groups_of(item).iter().for_each(|&group| self.room[group as usize] -= 1);
        self.picked.push(item);
        self.passed += usize::from(stage == Stage::Rest);
    }

    /// Fills the slots that are left, on a page that has no other module to contend with.
    #[inline]
    pub fn fill(&mut self) {
        self.lead().into_iter().for_each(|item| self.place(item, Stage::Lead));
        while let Some(item) = self.next() {
            self.place(item, Stage::Rest);
        }
    }

    pub fn key(&self, item: u16) -> ItemKey {
        self.brief.board.lineup.key(item)
    }

    /// Another module has placed this item, which is at `index` in its own lineup, and likely in this one too.
    #[inline]
    pub fn give_up(&mut self, (index, key): (u16, ItemKey), stage: Stage) {
        let lineup = &self.brief.board.lineup;
        let is_in_place = usize::from(index) < lineup.all.len() && lineup.key(index) == key;
        if let Some(item) = if is_in_place { Some(index) } else { lineup.index(key) }.map(usize::from) {
            self.lost += usize::from(self.is_eligible(item));
            self.taken[item] = self.taken[item].max(self.page + stage as u32);
        }
    }

    fn is_eligible(&mut self, item: usize) -> bool {
        let Some(eligible) = &self.brief.eligible else { return true };
        if self.eligibility.is_empty() {
            self.eligibility = vec![false; self.taken.len()];
            eligible.iter().for_each(|&item| self.eligibility[usize::from(item)] = true);
        }
        self.eligibility[item]
    }

    /// Lays the picks around the fixed items, and gives what the slate multiplies its page's weight by.
    #[inline]
    pub fn end_page(&mut self) -> f64 {
        let (mut weight, boosts) = (1.0, &self.brief.ruling.boosts);
        match self.rankings.get(self.draw) {
            Some(ranking) if self.minimum.is_some() => self.picked.sort_unstable_by_key(|&item| ranking.key(item)),
            Some(_) => {}
            None => self.picked.iter().map(|&item| usize::from(item)).for_each(|item| {
                self.deck.is_dealt[item] = true;
                weight *= f64::from(*boosts.get(item).unwrap_or(&1.0));
            }),
        }
        let groups = self.picked.iter().flat_map(|&item| self.caps.groups_of(item));
        groups.for_each(|&group| self.room[group as usize] += 1);
        let fixed = self.brief.fixed.iter().map(|&(slot, item, _)| (slot.into(), item));
        self.hands.push(&self.picked, self.rankings.is_empty(), fixed);
        weight
    }

    pub fn into_hands(mut self, weights: &[f64]) -> Hands {
        self.hands.weigh(weights);
        self.hands
    }

    /// Each item with the end of its own stretch of lots.
    fn minimums(&self) -> impl Iterator<Item = (u16, f64)> + use<'a> {
        self.brief.ruling.minimums.iter().scan(0.0, |total, &(item, share)| {
            *total += share;
            Some((item, *total))
        })
    }

    #[inline]
    fn fits(&self, item: u16) -> bool {
        let groups = self.caps.groups_of(item);
        self.taken[usize::from(item)] < self.page && groups.iter().all(|&group| self.room[group as usize] > 0)
    }

    /// The strength of its claim to its next choice. A module that is short of items goes first, then the editors'
    /// order, and a random one last, each in the order asked.
    pub fn claim(&self, item: u16) -> f32 {
        match self.rankings.get(self.draw) {
            _ if self.is_short() => f32::INFINITY,
            None => f32::NEG_INFINITY,
            Some(_) if !self.preference.earns => f32::MAX,
            Some(ranking) => {
                let slot = self.brief.free_slots().nth(self.picked.len()).unwrap_or_default();
                ranking.score(item) * self.brief.board.slot_weight(slot) as f32
            }
        }
    }
}

impl Deck {
    fn gather(&mut self, brief: &Brief<'_>) {
        let size = brief.board.lineup.all.len();
        self.is_dealt.clear();
        self.is_dealt.resize(size, true);
        brief.pool().iter().for_each(|&item| self.is_dealt[usize::from(item)] = false);
        if self.items.is_empty() {
            self.items.extend(brief.board.shuffled().iter().copied().filter(|&item| !self.is_dealt[usize::from(item)]));
        }
        (self.lead, self.patience) = (0, PATIENCE.0 + PATIENCE.1 * size);
    }

    fn is_spent(&self) -> bool {
        self.patience == 0 || self.items[self.lead..].iter().all(|&item| self.is_dealt[usize::from(item)])
    }

    /// The item so many places round from the lead.
    #[inline]
    fn get(&self, places: usize) -> Option<u16> {
        let (at, size) = (self.lead + places, self.items.len());
        (places < size).then(|| self.items[if at < size { at } else { at - size }])
    }
}
