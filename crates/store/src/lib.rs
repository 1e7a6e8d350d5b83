//! The journal and checkpoints of Masthead.
