//! What a showing is worth as evidence: less in a low slot, and less while its click may still be on the way.

mod delay;
mod examination;
mod history;
mod slot_weights;

pub use delay::Delay;
pub use examination::Examination;
pub use history::HistoryWeights;
pub use slot_weights::SlotWeights;
