//! One policy's run through a world.

use std::cell::RefCell;
use std::rc::Rc;

use masthead_engine::catalog::{Edit, ItemsChange};
use masthead_engine::join::{Claim, Kind};
use masthead_engine::rank::{Ask, Ranked};
use masthead_engine::record::Visit;
use masthead_engine::{Lesson, OpenVisit, Site, Span, Time};

use super::{Arrival, Delayed, Response, World};
use crate::workshop::{Deployment, Error};

/// The one outcome that readers have. It is sent only if a policy is shaped.
pub const SECONDS: &str = "seconds";

/// A visit, once it has been decided and the reader has made up their mind.
pub struct Played<'a> {
    pub arrival: &'a Arrival,
    pub ranked: &'a Ranked<'a>,
    /// One for each of `ranked.items`.
    pub responses: &'a [Response],
}

enum Sent {
    Click {
        module: usize,
        item: String,
    },
    Seconds {
        module: usize,
        item: String,
        seconds: f64,
    },
    ClickOther,
    /// The visit will have no more events.
    Done(Box<Visit>),
}

/// Serves the first `visits` of the world from a deployment that began at its start, and hands each to `watch`.
/// `steer` gets the site before each.
pub fn play<E: From<Error>>(
    mut world: World,
    mut deployment: Deployment,
    visits: u64,
    mut steer: impl FnMut(&mut Site, Time),
    mut watch: impl FnMut(Played<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let (modules, slots) = (world.modules().to_vec(), world.settings().slots);
    let asks: Vec<_> = modules.iter().map(|module| Ask::new(module, slots)).collect();
    let mut on_their_way = Delayed::<(Rc<RefCell<OpenVisit>>, Sent)>::default();
    let is_shaped = !deployment.site.state(World::START).config().shapings.is_empty();
    let mut responses = Vec::new();
    for number in 0..visits {
        let mut arrival = world.arrival(number);
        while let Some((due, (visit, sent))) = on_their_way.take(arrival.time) {
            let claim = match &sent {
                Sent::Click { module, item } => Claim::click(&modules[*module], item),
                Sent::Seconds { module, item, seconds } => Claim {
                    kind: Kind::Outcome,
                    name: Some(SECONDS),
                    value: Some(*seconds),
                    ..Claim::click(&modules[*module], item)
                },
                Sent::ClickOther => Claim::CLICK_OTHER,
                Sent::Done(decided) => {
                    Lesson::of(decided, &visit.borrow().marks).for_each(|lesson| deployment.remember(lesson));
                    continue;
                }
            };
            deployment.site.event(&mut visit.borrow_mut(), &claim, due);
        }
        upload(&mut world, &mut deployment.site, arrival.time);
        deployment.keep_up(arrival.time)?;
        steer(&mut deployment.site, arrival.time);

        let (has_history, site) = (deployment.has_history(), &mut deployment.site);
        let (ranked, open) =
            site.rank(&asks, arrival.reader.visitor(), arrival.time).expect("a world keeps within the limits");
        let open = Rc::new(RefCell::new(open));
        responses.clear();
        let spots = ranked.visit.slates.iter().flat_map(|slate| slate.spots());
        world.lay_page(&mut arrival, spots.map(|spot| (spot.item, spot.slot.into())));
        for (module, slate) in ranked.visit.slates.iter().enumerate() {
            for spot in slate.spots() {
                let response = world.show(&arrival, spot.item, spot.slot.into());
                if let Some(due) = response.click {
                    let item = ranked.items[responses.len()].id.clone();
                    on_their_way.add(due, (open.clone(), Sent::Click { module, item: item.clone() }));
                    if is_shaped {
                        let (seconds, left) = (response.seconds, due + Span((1e3 * response.seconds) as i64));
                        on_their_way.add(left, (open.clone(), Sent::Seconds { module, item, seconds }));
                    }
                }
                responses.push(response);
            }
        }
        if let Some(due) = arrival.click_other {
            on_their_way.add(due, (open.clone(), Sent::ClickOther));
        }
        if has_history {
            let last = responses.iter().filter_map(|response| response.click).chain(arrival.click_other).max();
            on_their_way.add(last.unwrap_or(arrival.time), (open, Sent::Done(ranked.visit.clone().into())));
        }
        watch(Played { arrival: &arrival, ranked: &ranked, responses: &responses })?;
    }
    Ok(())
}

fn upload(world: &mut World, site: &mut Site, now: Time) {
    let mut stories = world.publish(now);
    stories.sort_by_key(|story| story.module);
    for stories in stories.chunk_by(|a, b| a.module == b.module) {
        let edit = Edit::Put(stories.iter().map(|story| story.item.clone()).collect());
        site.change_items(ItemsChange { module: world.modules()[stories[0].module].clone(), edit }, now);
    }
}
