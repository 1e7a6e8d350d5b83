//! What a family of models must do, and the list of the families.

use masthead_models::link::{Evidence, Link, Score};
use masthead_models::sparse::Entry;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Item, Span};

/// At most about 100 bytes.
pub type Sketch = SmallVec<u8, 104>;

/// A user or an item, in the numbers of the data that the model was trained on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Subject<'a> {
    pub known: Option<u32>,
    /// A visitor with no id, as opposed to one whose id is new.
    pub is_anonymous: bool,
    /// The encoded features.
    pub row: &'a [Entry],
    /// `None` for a module that training never saw.
    pub module: Option<u32>,
}

/// The methods of the same names on [`Trained`](super::Trained) give the contracts.
pub trait Family {
    type User;
    type Item;

    fn link(&self) -> Link;
    fn user(&self, user: Subject<'_>) -> Self::User;
    /// `words` is for the title, text and language.
    fn item(&self, item: Subject<'_>, words: &Item) -> Self::Item;
    fn score(&self, user: &Self::User, item: &Self::Item, observation: &[Entry]) -> Score;
    fn mean(&self, user: &Self::User, item: &Self::Item, observation: &[Entry]) -> f64 {
        self.score(user, item, observation).mean
    }
    fn learn(&self, user: &mut Self::User, item: &mut Self::Item, observation: &[Entry], evidence: Evidence);
    fn age_user(&self, _user: &mut Self::User, _span: Span) {}
    fn age_item(&self, _item: &mut Self::Item, _span: Span) {}
    fn sketch(&self, user: &Self::User) -> Sketch;
    fn unsketch(&self, sketch: &[u8]) -> Option<Self::User>;
    /// Whether `learn` changes this belief.
    fn is_learnt(_user: &Self::User) -> bool {
        false
    }
    /// Bytes on the heap.
    fn user_size(user: &Self::User) -> usize;
    fn item_size(item: &Self::Item) -> usize;
}

/// Makes the three enums, with a variant for each family, and passes each call on to the family.
macro_rules! families {
    ($($name:ident($family:ty),)*) => {
        /// The parameters that training found.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Fit { $($name(Box<$family>),)* }

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum UserBelief { $($name(<$family as Family>::User),)* }

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum ItemBelief { $($name(<$family as Family>::Item),)* }

        $(impl From<$family> for Fit {
            fn from(family: $family) -> Fit {
                Fit::$name(Box::new(family))
            }
        })*

        impl UserBelief {
            /// Whether evidence changes it. If not, there is no point in keeping it from one visit to the next.
            pub fn is_learnt(&self) -> bool {
                match self { $(UserBelief::$name(user) => <$family>::is_learnt(user),)* }
            }

            /// Bytes held.
            pub fn size(&self) -> usize {
                size_of::<Self>() + match self { $(UserBelief::$name(user) => <$family>::user_size(user),)* }
            }
        }

        impl ItemBelief {
            /// Bytes held.
            pub fn size(&self) -> usize {
                size_of::<Self>() + match self { $(ItemBelief::$name(item) => <$family>::item_size(item),)* }
            }
        }

        #[allow(unreachable_patterns)]
        impl Fit {
            pub fn link(&self) -> Link {
                match self { $(Fit::$name(fit) => fit.link(),)* }
            }

            pub fn user(&self, user: Subject<'_>) -> UserBelief {
                match self { $(Fit::$name(fit) => UserBelief::$name(Family::user(&**fit, user)),)* }
            }

            pub fn item(&self, item: Subject<'_>, words: &Item) -> ItemBelief {
                match self { $(Fit::$name(fit) => ItemBelief::$name(Family::item(&**fit, item, words)),)* }
            }

            #[inline]
            pub fn score(&self, user: &UserBelief, item: &ItemBelief, observation: &[Entry]) -> Score {
                match (self, user, item) {
                    $((Fit::$name(fit), UserBelief::$name(user), ItemBelief::$name(item)) => {
                        Family::score(&**fit, user, item, observation)
                    })*
                    _ => mismatch(),
                }
            }

            #[inline]
            pub fn mean(&self, user: &UserBelief, item: &ItemBelief, observation: &[Entry]) -> f64 {
                match (self, user, item) {
                    $((Fit::$name(fit), UserBelief::$name(user), ItemBelief::$name(item)) => {
                        Family::mean(&**fit, user, item, observation)
                    })*
                    _ => mismatch(),
                }
            }

            pub fn learn(&self, user: &mut UserBelief, item: &mut ItemBelief, row: &[Entry], evidence: Evidence) {
                match (self, user, item) {
                    $((Fit::$name(fit), UserBelief::$name(user), ItemBelief::$name(item)) => {
                        Family::learn(&**fit, user, item, row, evidence)
                    })*
                    _ => mismatch(),
                }
            }

            pub fn age_user(&self, user: &mut UserBelief, span: Span) {
                match (self, user) {
                    $((Fit::$name(fit), UserBelief::$name(user)) => Family::age_user(&**fit, user, span),)*
                    _ => mismatch(),
                }
            }

            pub fn age_item(&self, item: &mut ItemBelief, span: Span) {
                match (self, item) {
                    $((Fit::$name(fit), ItemBelief::$name(item)) => Family::age_item(&**fit, item, span),)*
                    _ => mismatch(),
                }
            }

            pub fn sketch(&self, user: &UserBelief) -> Sketch {
                match (self, user) {
                    $((Fit::$name(fit), UserBelief::$name(user)) => Family::sketch(&**fit, user),)*
                    _ => mismatch(),
                }
            }

            pub fn unsketch(&self, sketch: &[u8]) -> Option<UserBelief> {
                match self { $(Fit::$name(fit) => Family::unsketch(&**fit, sketch).map(UserBelief::$name),)* }
            }
        }
    };
}

// The order is part of the stored format: add at the end.
families! {
    Popularity(super::popularity::Popularity),
    Regression(super::regression::Regression),
    Neighbourhood(super::neighbourhood::Neighbourhood),
    Factorisation(super::factorisation::Factorisation),
}

#[cold]
fn mismatch() -> ! {
    panic!("a belief is used only with the model that made it")
}
