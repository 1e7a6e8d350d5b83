//! Each effect is measured from what readers do, as an analyst would find it in a log.

use std::collections::BTreeMap;

use super::*;

/// So many users that nobody comes twice, which leaves fatigue out.
const STRANGERS: Settings =
    Settings { visits_a_day: 100_000, users: Some(10_000_000), click_rate: 0.05, ..Settings::DEFAULT };

struct Showing<'a> {
    arrival: &'a Arrival,
    story: &'a Story,
    slot: usize,
    response: Response,
}

/// Fills the slots at random for three days, and gives the click rate of each group that `group` names.
fn click_rates<K: Ord>(settings: Settings, mut group: impl FnMut(&Showing<'_>) -> Option<K>) -> BTreeMap<K, f64> {
    let (mut world, mut rng) = (World::new(settings.clone(), 1).unwrap(), seeded(2, []));
    let (mut pool, mut tallies) = (Vec::new(), BTreeMap::<K, (f64, f64)>::new());
    for number in 0..3 * settings.visits_a_day {
        let arrival = &world.arrival(number);
        pool.extend(world.publish(arrival.time));
        pool.retain(|story| story.item.is_live(arrival.time));
        assert_eq!((pool.len(), world.live.len()), (settings.pool, settings.pool));
        for (slot, index) in (1..).zip(rand::seq::index::sample(&mut rng, pool.len(), settings.slots)) {
            let story = &pool[index];
            let response = world.show(arrival, ItemKey::of(&story.item.id), slot);
            if let Some(key) = group(&Showing { arrival, story, slot, response }) {
                let (clicks, showings) = tallies.entry(key).or_default();
                *clicks += f64::from(response.click.is_some());
                *showings += 1.0;
            }
        }
    }
    tallies.into_iter().map(|(key, (clicks, showings))| (key, clicks / showings)).collect()
}

fn hour(time: Time) -> i64 {
    time.second() / 3_600 % 24
}

#[test]
fn stated_chances_match_the_clicks_drawn() {
    let settings = Settings { users: Some(5_000), ..STRANGERS };
    let rates = click_rates(settings, |showing| Some((showing.response.chance * 50.0) as u32).filter(|&band| band < 5));
    for (band, rate) in rates {
        assert_eq!((rate * 50.0) as u32, band);
    }
}

#[test]
fn lower_slots_are_clicked_less_by_the_stated_law() {
    let rates = click_rates(STRANGERS, |showing| Some(showing.slot));
    for (&slot, rate) in &rates {
        assert!((rate / rates[&1] - (slot as f64).powf(-0.6)).abs() < 0.03, "{rates:?}");
    }
}

#[test]
fn appeal_fades_and_breaking_news_starts_higher() {
    let rates = click_rates(Settings { pool: 300, ..STRANGERS }, |Showing { arrival, story, .. }| {
        Some((story.breaking, (arrival.time - story.item.starts?).0 / Span::hours(2).0))
    });
    assert!(rates[&(false, 4)] < 0.65 * rates[&(false, 0)], "{rates:?}");
    assert!(rates[&(true, 0)] > 1.5 * rates[&(false, 0)], "{rates:?}");
}

#[test]
fn evenings_have_more_visits_and_keener_readers_than_early_mornings() {
    let world = World::new(STRANGERS, 1).unwrap();
    let times: Vec<_> = (0..200_000).map(|number| world.arrival(number).time).collect();
    assert!(times.is_sorted() && times[99_999] < World::START + Span::days(1));
    let visits_at = |wanted| times.iter().filter(|&&time| hour(time) == wanted).count();
    assert!(visits_at(20) > 5 * visits_at(3));

    let lasting = Settings { lifetime: Span::days(365), ..STRANGERS };
    let rates = click_rates(lasting, |showing| Some(hour(showing.arrival.time) / 4));
    assert!(rates[&5] > 1.25 * rates[&2], "{rates:?}");
}

#[test]
fn a_click_elsewhere_is_a_sign_that_the_module_was_ignored() {
    let rates = click_rates(STRANGERS, |showing| Some(showing.arrival.click_other.is_some()));
    assert!(rates[&true] < 0.4 * rates[&false], "{rates:?}");
}

#[test]
fn a_story_seen_before_is_clicked_less() {
    let mut showings = HashMap::<_, u32>::default();
    let rates = click_rates(Settings { users: Some(5_000), ..STRANGERS }, |showing| {
        let times = showings.entry((showing.arrival.reader.number, showing.story.item.id.clone())).or_default();
        *times += 1;
        // Only young stories, so that fading is not taken for fatigue.
        (showing.arrival.time - showing.story.item.starts? < Span::hours(2)).then_some(*times > 2)
    });
    assert!(rates[&true] < 0.8 * rates[&false], "{rates:?}");
}

#[test]
fn features_reveal_tastes() {
    let local = click_rates(STRANGERS, |Showing { arrival, story, .. }| {
        let (visitor, home) = (arrival.reader.visitor(), story.item.features.iter().nth(2)?);
        Some(visitor.features.iter().any(|feature| feature == home))
    });
    assert!(local[&true] > 2.0 * local[&false], "{local:?}");

    let by_habit = click_rates(Settings { anonymous: 0.0, ..STRANGERS }, |Showing { arrival, story, .. }| {
        let features = arrival.reader.visitor().features;
        let (_, masthead_engine::features::Value::Set(habits)) = features.iter().last()? else { return None };
        let circle = habits.first()?[1..].parse::<usize>().ok()? % 12;
        (story.subject < 4).then_some(circle)
    });
    let (least, most) = by_habit.values().fold((1.0, 0.0), |(least, most), rate| (rate.min(least), rate.max(most)));
    assert!(most > 1.8 * least, "{by_habit:?}");
}

#[test]
fn half_of_clicks_come_within_the_click_delay() {
    let mut delays = Vec::new();
    click_rates(STRANGERS, |showing| showing.response.click.map(|at| delays.push(at - showing.arrival.time)));
    delays.sort();
    assert!((delays[delays.len() / 2].as_seconds() - 20.0).abs() < 1.0);
}

#[test]
fn what_was_shown_changes_neither_later_visits_nor_later_stories() {
    let (mut played, mut untouched) = (World::new(STRANGERS, 1).unwrap(), World::new(STRANGERS, 1).unwrap());
    let mut stories = Vec::new();
    for number in (0..200_000).step_by(50) {
        let arrival = played.arrival(number);
        stories.extend(played.publish(arrival.time));
        let live = stories.iter().rfind(|story| story.item.is_live(arrival.time)).unwrap();
        played.show(&arrival, ItemKey::of(&live.item.id), 1);
    }
    let last = untouched.arrival(199_950);
    assert_eq!(played.arrival(199_950), last);
    assert_eq!(untouched.publish(last.time), stories);
}
