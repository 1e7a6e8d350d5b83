//! The whole loop on one thread, for offline work.

use std::sync::Arc;

use rand_xoshiro::Xoshiro256PlusPlus;

use crate::catalog::ItemsChange;
use crate::installed::Installation;
use crate::join::{Claim, Joined, Marks, Ticket};
use crate::rank::{Ask, Basis, Ranked, Visitor, seeded};
use crate::record::Control;
use crate::report::Report;
use crate::rules::Amendment;
use crate::users::Deed;
use crate::{Config, Lesson, Ranker, Record, Refusal, Span, State, Time};

/// A snapshot costs as much as hundreds of visits and a few visits barely move it, so where traffic is thin, epochs
/// are joined until they hold this many decisions or span this long.
const THIN_TRAFFIC: (usize, Span) = (32, Span::minutes(1));
const FEWEST_DRAWS: usize = 8;

/// A site that ranks and learns as a server would, with no journal. Every call takes the time, which never moves back.
#[derive(Debug)]
pub struct Site {
    state: State,
    ranker: Ranker,
    rng: Xoshiro256PlusPlus,
    visits: u64,
    decisions_this_epoch: usize,
}

/// A visit that can still get events. The caller keeps it, as a visitor keeps a token.
#[derive(Clone, Debug)]
pub struct OpenVisit {
    ticket: Ticket,
    pub marks: Marks,
}

impl Site {
    pub fn new(config: Config, now: Time, seed: u64) -> Site {
        let mut state = State::default();
        state.apply(&Record::Control(now, Control::Configured(Arc::new(config))));
        let snapshot = state.publish(now);
        let ranker = Ranker::new(Basis::new(&state, snapshot), now, seed);
        Site { state, ranker, rng: seeded(seed, []), visits: 0, decisions_this_epoch: 0 }
    }

    /// The change can be ranked at once. It is not checked against the limits: see `Catalog::prepare`.
    pub fn change_items(&mut self, change: ItemsChange, now: Time) {
        self.change_catalog(Control::Items(change), now);
    }

    /// It holds from the next visit on. It is not checked: see `Rulebook::check`.
    pub fn amend_rules(&mut self, amendment: Amendment, now: Time) {
        self.change_catalog(Control::Rules(amendment, String::new()), now);
    }

    fn change_catalog(&mut self, change: Control, now: Time) {
        self.state.apply(&Record::Control(now, change));
        let basis = Basis::new(&self.state, self.ranker.basis().snapshot.clone());
        self.ranker = self.ranker.renewed(basis, now, Ranker::MOST_DRAWS);
    }

    /// The model serves from the next visit on.
    pub fn install(&mut self, installation: Installation, now: Time) {
        self.state.apply(&Record::Control(now, Control::Installed(Arc::new(installation))));
        let snapshot = self.state.publish(now);
        self.ranker = self.ranker.renewed(Basis::new(&self.state, snapshot), now, Ranker::MOST_DRAWS);
    }

    /// Current to `now`.
    pub fn state(&mut self, now: Time) -> &State {
        self.state.advance(now);
        &self.state
    }

    /// Decides a visit, and counts it.
    pub fn rank(&mut self, asks: &[Ask<'_>], visitor: Visitor, now: Time) -> Result<(Ranked<'_>, OpenVisit), Refusal> {
        self.prepare_to_decide(now);
        let mut ranked = self.ranker.rank(asks, visitor, now, &mut self.rng)?;
        self.visits += 1;
        ranked.visit.id.number = self.visits;
        self.state.apply_visit(&ranked.visit);
        let open = OpenVisit { ticket: Ticket::of(&ranked.visit), marks: Marks::default() };
        Ok((ranked, open))
    }

    pub fn event(&mut self, visit: &mut OpenVisit, claim: &Claim<'_>, now: Time) -> Joined {
        let open = visit.ticket.check_open(now - self.state.config().event_window);
        let checked = open.and_then(|()| visit.ticket.check(claim));
        let joined =
            checked.map_or_else(Joined::Rejected, |checked| visit.ticket.join(&checked, &mut visit.marks, now));
        if let Joined::New(event) = &joined {
            self.state.apply_event(event);
        }
        joined
    }

    /// The ranker that would decide a visit now, to ask what it would do. This counts no visit; see [`Site::observe`].
    pub fn ranker_for_a_decision(&mut self, now: Time) -> &Ranker {
        self.prepare_to_decide(now);
        &self.ranker
    }

    /// Learns about items from a slate of a log.
    pub fn observe(&mut self, lesson: &Lesson) {
        self.state.apply_lesson(lesson);
    }

    /// Learns about a user from a log, whether or not the policy would have shown them the same.
    pub fn remember(&mut self, deed: Deed) {
        self.state.remember(deed);
    }

    pub fn report(&mut self, module: &str, now: Time) -> Option<Report> {
        self.state(now).report(module)
    }

    fn prepare_to_decide(&mut self, now: Time) {
        let published = self.ranker.basis().snapshot.time;
        let due = published < now.floor(self.state.config().epoch)
            && (self.decisions_this_epoch >= THIN_TRAFFIC.0 || now - published >= THIN_TRAFFIC.1);
        if due || !self.ranker.is_current(now) {
            let basis = if due {
                let snapshot = self.state.publish(now);
                Basis::new(&self.state, snapshot)
            } else {
                self.ranker.basis().clone()
            };
            // Drawing many more orders than there are visits to serve them to would only cost time.
            let draws = self.decisions_this_epoch.clamp(FEWEST_DRAWS, Ranker::MOST_DRAWS);
            self.ranker = self.ranker.renewed(basis, now, draws);
            if due {
                self.decisions_this_epoch = 0;
            }
        }
        self.decisions_this_epoch += 1;
    }
}
