//! A model is either a segmentation or a trained model, and each can serve only as what it is.

use std::collections::BTreeMap;

use toml::Spanned;

use super::Recipe;
use super::file::Fault;
use crate::Policy;
use crate::interpretation::Position;
use crate::keys::ModelKey;
use crate::policy::Learning;

/// `own` are the names of the file's policies.
pub(super) fn check(
    models: &BTreeMap<String, Recipe>,
    policies: &BTreeMap<String, Policy>,
    own: &[Spanned<String>],
    report_by: &[Spanned<String>],
) -> Result<(), Fault> {
    let find = |key: Option<ModelKey>| models.iter().find(|(name, _)| Some(ModelKey::of(name)) == key);
    let is_trained = |(name, recipe): &(&String, &Recipe)| {
        let mut learning = policies.values().filter_map(Policy::learning);
        recipe.is_trained().unwrap_or_else(|| learning.any(|each| each.trained == Some(ModelKey::of(name))))
    };
    for name in own {
        let Some(learning) = policies[name.get_ref()].learning() else { continue };
        let (segments, trained) = (find(learning.segments), find(learning.trained));
        let reason = if let Some((model, _)) = trained.filter(|model| !is_trained(model)) {
            format!("has `{model}` as its trained model, and that is a segmentation; use segments = \"{model}\"")
        } else if let Some((model, _)) = segments.filter(is_trained) {
            format!("has `{model}` as its segments, and that is a trained model; use trained = \"{model}\"")
        } else if let Some(clash) = trained.and(clash(learning)) {
            format!("has a trained model, which {clash}")
        } else {
            continue;
        };
        return Err(Fault::new(name.span(), format!("policy `{name}` {reason}")));
    }
    match report_by.iter().find(|name| find(Some(ModelKey::of(name.get_ref()))).iter().any(is_trained)) {
        Some(name) => Err(Fault::new(name.span(), format!("`{name}` is a trained model, and has no segments"))),
        None => Ok(()),
    }
}

/// Why the rest of a policy cannot work with a trained model, if it cannot.
fn clash(learning: &Learning) -> Option<&'static str> {
    if learning.segments.is_some() {
        Some("scores each visitor itself and would leave its `segments` unused")
    } else if learning.interpretation.position == Position::Choice {
        Some("learns click rates, and position = \"choice\" gives none")
    } else if learning.exploration.scheme.plans_shares {
        Some("scores one visitor at a time, and its exploration plans shares for a whole epoch; use ucb or thompson")
    } else {
        None
    }
}
