//! The HTTP API of Masthead.
