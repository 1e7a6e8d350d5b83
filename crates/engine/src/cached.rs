//! A value that is worked out when first needed.

use std::ops::Deref;
use std::sync::OnceLock;

/// It follows from the rest of its owner, so it is neither stored nor compared.
#[derive(Clone, Debug)]
pub(crate) struct Cached<T>(OnceLock<T>);

impl<T> Default for Cached<T> {
    fn default() -> Cached<T> {
        Cached(OnceLock::new())
    }
}

impl<T> PartialEq for Cached<T> {
    fn eq(&self, _: &Cached<T>) -> bool {
        true
    }
}

impl<T> Deref for Cached<T> {
    type Target = OnceLock<T>;
    fn deref(&self) -> &OnceLock<T> {
        &self.0
    }
}
