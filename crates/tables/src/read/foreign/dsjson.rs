//! Vowpal Wabbit's DSJSON. A line is a visit, with one slot or with a list of `_outcomes`.

use masthead_engine::{Time, limits};
use serde_json::Value;

use super::{Cell, Emit, Named, Translated, set, text};

/// What one slot showed.
struct Decision {
    /// An index into the actions.
    action: usize,
    chance: f64,
    reward: f64,
}

pub(super) fn translate(line: &str, number: u64, of_items: bool, emit: Emit<'_>) -> Translated {
    let event: Value =
        serde_json::from_str(line).map_err(|error| format!("each line must be one JSON object: {error}"))?;
    let Some(actions) = event["c"]["_multi"].as_array() else {
        // A reward that was joined to no decision, or a checkpoint, has no context.
        return if event.get("c").is_none() {
            Ok(())
        } else {
            Err("the context `c` has no list of actions, `_multi`".into())
        };
    };
    let ids = ids(actions);
    if of_items {
        ids.iter().zip(actions).for_each(|(id, action)| emit(&[("id", text(id))], &named(&features(action))));
        return Ok(());
    }
    if event["_skipLearn"] == true {
        return Ok(());
    }
    let decisions = match event["_outcomes"].as_array() {
        Some(outcomes) => outcomes.iter().map(of_slot).collect(),
        None => of_event(&event).map(|decision| vec![decision]),
    };
    let decisions = decisions.filter(|all| all.iter().all(|own| own.action < ids.len()));
    let decisions = decisions.ok_or("a decision needs its cost, its chance, and an action that is in `_multi`")?;
    let dropped = event["pdrop"].as_f64().unwrap_or(0.0);
    if !(0.0..1.0).contains(&dropped) {
        return Err(format!("`pdrop` must be from 0 to below 1, and is {dropped}"));
    }
    // With one slot, `a` lists the actions that were left to choose from.
    let is_listed =
        |at: &usize| event["a"].as_array().is_none_or(|own| own.len() <= 1 || own.contains(&(at + 1).into()));
    let (pool, features) = (set((0..ids.len()).filter(is_listed).map(|at| ids[at].as_str())), features(&event["c"]));
    let visit = format!("{number} {:.100}", event["EventId"].as_str().unwrap_or_default());
    let mut shared = vec![
        // Lines without a time are a second apart, in their order.
        ("time", event["Timestamp"].as_str().map_or(Cell::Time(Time::from_second(number as i64)), text)),
        ("visit", text(&visit)),
        ("pool", text(&pool)),
        ("weight", Cell::Number((1.0 - dropped).recip())),
    ];
    shared.extend(named(&features));
    for (slot, Decision { action, chance, reward }) in (1..).zip(decisions) {
        let own = [
            ("slot", Cell::Integer(slot)),
            ("item", text(&ids[action])),
            ("click", Cell::Boolean(reward > 0.0)),
            ("propensity_given_above", Cell::Number(chance)),
            ("outcome_reward", Cell::Number(reward)),
        ];
        emit(&shared, &own);
    }
    Ok(())
}

/// `a` and `_label_Action` count from 1, and `_labelIndex` from 0.
fn of_event(event: &Value) -> Option<Decision> {
    let numbered = || event["_label_Action"].as_u64().or(event["a"][0].as_u64())?.checked_sub(1);
    let action = event["_labelIndex"].as_u64().or_else(numbered)?;
    let listed = || event["p"][event["a"].as_array()?.iter().position(|own| *own == action + 1)?].as_f64();
    let chance = event["_label_probability"].as_f64().or_else(listed)?;
    Some(Decision { action: action as usize, chance, reward: 0.0 - event["_label_cost"].as_f64()? })
}

/// `_a` counts from 0.
fn of_slot(outcome: &Value) -> Option<Decision> {
    let first = |name| outcome[name].get(0).unwrap_or(&outcome[name]);
    let (action, chance) = (first("_a").as_u64()? as usize, first("_p").as_f64()?);
    Some(Decision { action, chance, reward: 0.0 - outcome["_label_cost"].as_f64()? })
}

/// An action's tag or id, or else its features, which are all that Vowpal Wabbit knows it by. Twins are numbered.
fn ids(actions: &[Value]) -> Vec<String> {
    let mut counts = foldhash::HashMap::<String, usize>::default();
    let id = |action: &Value| {
        let given = [&action["_tag"], &action["i"]["id"], &action["id"]].into_iter().find(|own| !own.is_null());
        let own = given.unwrap_or(action);
        let own = own.as_str().map_or_else(|| own.to_string(), String::from);
        let own = if own.len() > limits::ID_BYTES / 2 {
            format!("{:016x}", masthead_engine::keys::ItemKey::of(&own).0)
        } else {
            own
        };
        match counts.entry(own.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => own,
            count => format!("{own}#{count}"),
        }
    };
    actions.iter().map(id).collect()
}

/// Each under its namespaces, as in `features.user.age`.
fn features(context: &Value) -> Vec<(String, Cell<'_>)> {
    fn gather<'v>(value: &'v Value, name: &str, found: &mut Vec<(String, Cell<'v>)>) {
        match value {
            Value::Object(fields) => (fields.iter().filter(|(key, _)| !key.starts_with('_')))
                .for_each(|(key, value)| gather(value, &format!("{name}.{key}"), found)),
            Value::Array(values) => values.iter().enumerate().for_each(|(at, value)| match value.is_object() {
                true => gather(value, name, found),
                false => gather(value, &format!("{name}.{at}"), found),
            }),
            Value::String(label) => found.push((name.into(), text(label))),
            Value::Number(number) => found.extend(number.as_f64().map(|number| (name.into(), Cell::Number(number)))),
            Value::Bool(truth) => found.push((name.into(), Cell::Boolean(*truth))),
            Value::Null => {}
        }
    }
    let mut found = Vec::new();
    gather(context, "features", &mut found);
    found
}

fn named<'f>(features: &'f [(String, Cell<'f>)]) -> Vec<Named<'f>> {
    features.iter().map(|(name, cell)| (name.as_str(), cell.clone())).collect()
}
