//! Plays a simulated world against the server.

use std::sync::Arc;

use masthead_engine::item::ItemPatch;
use masthead_engine::join::{Checked, Claim, Ticket};
use masthead_engine::keys::ItemKey;
use masthead_engine::{Span, Time};
use masthead_lab::simulate::{Arrival, Delayed, Settings, World};
use serde::Deserialize;
use serde_json::json;

use super::{DemoError, FRONT, STEP};
use crate::Service;

const SETTINGS: Settings = Settings { visits_a_day: 1_000_000, slots: FRONT.slots, ..Settings::DEFAULT };
/// The demo opens with the morning rush, and not in the small hours.
const OPENING: Span = Span::hours(7);

pub(super) struct Readers {
    service: Arc<Service>,
    world: World,
    now: Time,
    next_visit: u64,
    clicks: Delayed<(Ticket, Checked)>,
}

impl Readers {
    /// Sets the clock, and publishes the first stories.
    pub async fn start(service: Arc<Service>, seed: u64) -> Result<Readers, DemoError> {
        let world = World::new(SETTINGS, seed).expect("the demo's world is valid");
        let now = World::START + OPENING;
        let next_visit = (0..).step_by(100).find(|&visit| world.arrival(visit).time >= now).expect("time moves on");
        let mut readers = Readers { service, world, now, next_visit, clicks: Delayed::default() };
        readers.move_to(now).await?;
        Ok(readers)
    }

    /// Brings the site a step's visits and clicks, and then moves the clock, so that the report has all of both.
    pub async fn step(&mut self) -> Result<(), DemoError> {
        let next = self.now + STEP;
        while let Some(mut arrival) = Some(self.world.arrival(self.next_visit)).filter(|arrival| arrival.time < next) {
            arrival.time = self.now;
            self.visit(&arrival);
            self.next_visit += 1;
        }
        let clicks: Vec<_> = std::iter::from_fn(|| self.clicks.take(next)).map(|(_, click)| click).collect();
        if !clicks.is_empty() {
            self.service.events(clicks).await?;
        }
        self.move_to(next).await
    }

    async fn move_to(&mut self, time: Time) -> Result<(), DemoError> {
        self.now = time;
        self.service.set_clock(time).await.map_err(DemoError::Refused)?;
        let patch = |item| ItemPatch::deserialize(json!(item)).expect("an item is a valid upload");
        let items: Vec<_> = self.world.publish(self.now).into_iter().map(|story| patch(story.item)).collect();
        if items.is_empty() {
            return Ok(());
        }
        self.service.upload(FRONT.module.into(), items, false).await.map_err(DemoError::Refused)
    }

    fn visit(&mut self, arrival: &Arrival) {
        let Readers { service, world, clicks, .. } = self;
        let (user, features) = (arrival.reader.id(), arrival.reader.visitor().features);
        let ranked = service.rank(&[FRONT], user.as_deref(), features, false, |served| {
            for (slot, item) in (1..).zip(served.slates().flatten().map(|placed| placed.item)) {
                if let Some(due) = world.show(arrival, ItemKey::of(&item.id), slot).click {
                    let click = served.ticket.check(&Claim::click(FRONT.module, &item.id));
                    clicks.add(due, (served.ticket.clone(), click.expect("the visit showed the item")));
                }
            }
        });
        ranked.expect("the module exists");
    }
}
