//! What a policy takes a visit to mean (Bian et al., section 4.2): which showings count as exposure, and for how much.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interpretation {
    pub engagement: Engagement,
    pub position: Position,
}

/// What a visit did about one module. A click there outranks a click elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Conduct {
    NonClick,
    /// It clicked in another module, or outside them all.
    ClickOther,
    /// `deepest` is the lowest slot that it clicked, counted from 1.
    Click {
        deepest: u8,
    },
}

/// Which visits are taken to have looked at the module.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Engagement {
    All,
    WithoutClickOther,
    ClicksOnly,
    /// Click visits, and the non-click visits of users with at least this many past clicks.
    History {
        least_clicks: u8,
    },
    /// Every visit, weighted by the click rate of visitors with as many past clicks.
    SoftHistory,
}

/// How the slots differ.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Position {
    Equal,
    /// The paper's equation 5: a click in a low slot counts for more. It is unbiased, but overstates the evidence.
    ClickWeights,
    /// A showing in a low slot counts for less, which is the exact Poisson update.
    DiscountedViews,
    /// Showings from this slot down count only if they were clicked.
    DroppedViews {
        first: u8,
    },
    /// Neither showings nor clicks count from this slot down.
    DroppedSlots {
        first: u8,
    },
    /// A showing counts by the chance that it was examined, given the visit's deepest click.
    ClickContext,
    /// Each click is a choice of one item over those shown beside it, and other visits say nothing.
    Choice,
}

impl Conduct {
    pub fn of(deepest_click: Option<u8>, clicked_elsewhere: bool) -> Conduct {
        match deepest_click {
            Some(deepest) => Conduct::Click { deepest },
            None if clicked_elsewhere => Conduct::ClickOther,
            None => Conduct::NonClick,
        }
    }

    pub fn deepest_click(self) -> Option<u8> {
        if let Conduct::Click { deepest } = self { Some(deepest) } else { None }
    }
}

impl Interpretation {
    pub const PLAIN: Interpretation =
        Interpretation { engagement: Engagement::All, position: Position::DiscountedViews };

    pub(crate) const CHOICE: Interpretation = Interpretation { position: Position::Choice, ..Interpretation::PLAIN };

    /// Whether only visits with a click teach. With one slot, every item would then look perfect.
    pub fn needs_several_slots(self) -> bool {
        self.engagement == Engagement::ClicksOnly || self.position == Position::Choice
    }

    /// Whether estimates are click rates. Those that leave out visits for what they did are only scores that rank.
    pub fn gives_click_rates(self) -> bool {
        matches!(self.engagement, Engagement::All | Engagement::SoftHistory)
            && !matches!(self.position, Position::DroppedViews { .. } | Position::Choice)
    }

    /// Whether an event can change what the showings of its visit are worth.
    pub(crate) fn heeds_conduct(self) -> bool {
        !matches!(self.engagement, Engagement::All | Engagement::SoftHistory) || self.position == Position::ClickContext
    }
}
