//! The mathematics of Masthead: popularity, exploration, slot weights and delay.
