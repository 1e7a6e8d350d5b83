//! Plays a simulated world against the server.

use std::sync::Arc;

use masthead_engine::join::{Checked, Claim, Kind, Ticket};
use masthead_engine::keys::ItemKey;
use masthead_engine::{Span, Time};
use masthead_lab::simulate::{Arrival, Delayed, Settings, World};

use super::{DemoError, FRONT, newspaper};
use crate::Service;
use crate::service::Treatment;

const SETTINGS: Settings = Settings { visits_a_day: 1_000_000, slots: FRONT.slots, ..Settings::DEFAULT };
/// The demo opens with the morning rush, and not in the small hours.
const OPENING: Span = Span::hours(7);

pub(super) struct Readers {
    service: Arc<Service>,
    world: World,
    now: Time,
    next_visit: u64,
    events: Delayed<(Ticket, Checked)>,
}

impl Readers {
    /// Sets the clock, and publishes the first stories.
    pub async fn start(service: Arc<Service>, seed: u64) -> Result<Readers, DemoError> {
        let world = World::new(SETTINGS, seed).expect("the demo's world is valid");
        let now = World::START + OPENING;
        let next_visit = (0..).step_by(100).find(|&visit| world.arrival(visit).time >= now).expect("time moves on");
        let mut readers = Readers { service, world, now, next_visit, events: Delayed::default() };
        readers.move_to(now).await?;
        Ok(readers)
    }

    pub fn lived(&self) -> Span {
        self.now - (World::START + OPENING)
    }

    /// Brings the site a step's visits and events, and then moves the clock, so that the report has all of both.
    pub async fn step(&mut self, step: Span) -> Result<(), DemoError> {
        let next = self.now + step;
        while let Some(mut arrival) = Some(self.world.arrival(self.next_visit)).filter(|arrival| arrival.time < next) {
            arrival.time = self.now;
            self.visit(&arrival);
            self.next_visit += 1;
        }
        let events: Vec<_> = std::iter::from_fn(|| self.events.take(next)).map(|(_, event)| event).collect();
        if !events.is_empty() {
            self.service.events(events).await?;
        }
        self.move_to(next).await
    }

    async fn move_to(&mut self, time: Time) -> Result<(), DemoError> {
        self.now = time;
        self.service.set_clock(time).await.map_err(DemoError::Refused)?;
        let items: Vec<_> =
            self.world.publish(self.now).into_iter().map(|story| newspaper::with_links(story.item).into()).collect();
        if items.is_empty() {
            return Ok(());
        }
        self.service.upload(FRONT.module.into(), items, false).await.map_err(DemoError::Refused)
    }

    fn visit(&mut self, arrival: &Arrival) {
        let Readers { service, world, events, .. } = self;
        let (user, features) = (arrival.reader.id(), arrival.reader.visitor().features);
        let ranked = service.rank(&[FRONT], (user.as_deref(), features), Treatment::Counted, false, |served| {
            let ticket = served.ticket.as_ref().expect("the visit is counted");
            for (slot, item) in (1..).zip(served.slates().flatten().map(|placed| placed.item)) {
                let response = world.show(arrival, ItemKey::of(&item.id), slot);
                let Some(clicked) = response.click else { continue };
                let click = Claim::click(FRONT.module, &item.id);
                let read = Claim { kind: Kind::Outcome, name: Some("seconds"), value: Some(response.seconds), ..click };
                for (due, claim) in [(clicked, click), (clicked + Span::seconds(response.seconds as i64), read)] {
                    events.add(due, (ticket.clone(), ticket.check(&claim).expect("the visit showed the item")));
                }
            }
        });
        ranked.expect("the module exists");
    }
}
