//! The Microsoft News Dataset's two files, which are tab-separated and have no header.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use masthead_engine::Time;

use super::{Cell, Emit, Foreign, Translated, as_list, set, text};

/// Of a user's earlier clicks, the latest so many are a feature.
const HISTORY: usize = 100;

pub(super) fn kind_of(line: &str) -> Option<Foreign> {
    let is_id = |field: &str, letter| field.strip_prefix(letter).is_some_and(|number| number.parse::<u64>().is_ok());
    match line.split('\t').collect::<Vec<_>>()[..] {
        [_, user, when, _, _] if is_id(user, 'U') && time(when).is_some() => Some(Foreign::MindBehaviours),
        [id, _, _, _, _, _, _, _] if is_id(id, 'N') => Some(Foreign::MindNews),
        _ => None,
    }
}

/// Positions are shuffled in the data, so every row is in slot 1.
pub(super) fn behaviours(line: &str, emit: Emit<'_>) -> Translated {
    let [visit, user, when, history, shown] = line.split('\t').collect::<Vec<_>>()[..] else {
        return Err("a line of MIND's log has an impression, a user, a time, a history and the items shown".into());
    };
    let when = time(when).ok_or_else(|| format!("{when:.40} is not a time such as 11/13/2019 8:36:57 AM"))?;
    let shown: Option<Vec<_>> = shown.split_whitespace().map(|each| each.rsplit_once('-')).collect();
    let shown = shown.ok_or("an item lacks its -0 or -1, as in MIND's test set, which has no clicks")?;
    let (pool, history) =
        (set(shown.iter().map(|(id, _)| *id)), as_list(history.split_whitespace().rev().take(HISTORY)));
    let shared = [
        ("time", Cell::Time(when)),
        ("visit", text(visit)),
        ("user", text(user)),
        ("pool", text(&pool)),
        ("history", Cell::JsonList(&history)),
    ];
    shown
        .iter()
        .for_each(|&(item, click)| emit(&shared, &[("item", text(item)), ("click", Cell::Untyped(click.into()))]));
    Ok(())
}

pub(super) fn news(line: &str, emit: Emit<'_>) -> Translated {
    let names = ["id", "category", "subcategory", "title", "text", "url"];
    let fields = names
        .into_iter()
        .zip(line.split('\t'))
        .map(|(name, field)| (name, if field.is_empty() { Cell::Empty } else { text(field) }));
    emit(&fields.collect::<Vec<_>>(), &[]);
    Ok(())
}

fn time(text: &str) -> Option<Time> {
    Offset::UTC.to_timestamp(DateTime::strptime("%m/%d/%Y %I:%M:%S %p", text).ok()?).ok().map(Time::from)
}
