//! CSV, Parquet and JSON Lines tables for Masthead, in and out.
