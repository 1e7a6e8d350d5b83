//! The slate that a steady module keeps for a user.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::generations::Kept;
use crate::keys::ItemKey;
use crate::{Span, Time};

/// The longest that a module may hold a slate.
pub const LONGEST_HOLD: Span = Span::days(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Held {
    pub until: Time,
    /// From the top slot down.
    pub items: SmallVec<ItemKey, 4>,
}

impl Kept for Held {
    const GENERATION: Span = LONGEST_HOLD;

    fn heap(&self) -> usize {
        if self.items.spilled() { size_of_val(&*self.items) } else { 0 }
    }
}
