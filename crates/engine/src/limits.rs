//! The stated limits. Past one, the answer is a quick refusal that names it.

pub const ID_BYTES: usize = 512;
/// For a user or an item. Each member of a set counts as one.
pub const FEATURES: usize = 4_096;
pub const MODULES: usize = 1_000;
pub const MODULES_A_VISIT: usize = 20;
pub const SLOTS: usize = 100;
pub const LIVE_ITEMS: usize = 10_000;
/// Items of a module that have yet to start, on top of the live ones.
pub const SCHEDULED_ITEMS: usize = 10_000;
/// Besides those, an upload may hold many that have ended.
pub const ITEMS_AN_UPLOAD: usize = 100_000;
pub const OUTCOMES_A_VISIT: usize = 256;
/// That are active or scheduled, apart from pulls.
pub const RULES: usize = 1_000;
/// In one module at once. Each adds a pass over the pool to a visit.
pub const MINIMUMS: usize = 100;
pub const BUCKETS: usize = 32;
/// In use at once. Each adds to every visit's token.
pub const MODELS: usize = 16;
/// A model in service is one record of the journal, and each checkpoint holds it and the one before.
pub const MODEL_MEGABYTES: u64 = 256;

/// Checks the id of a module, an item or a user, or the name of an outcome.
pub fn check_id(id: &str) -> Result<(), String> {
    match id.len() {
        0 => Err("must not be empty".into()),
        1..=ID_BYTES => Ok(()),
        length => Err(format!("is {length} bytes long, and the limit is {ID_BYTES}")),
    }
}
