//! How values are spelt in text.

pub(crate) mod text;
