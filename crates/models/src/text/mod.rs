//! The words of titles and texts, and their weights as features.

mod vocabulary;
mod words;

pub use vocabulary::Vocabulary;
pub use words::words;
