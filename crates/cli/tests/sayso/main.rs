//! Tests of the whole product: the real `sayso` binary, reached through real clients.
//!
//! Some need PostgreSQL, Redis, Go or grpcurl. `tests/run` provides them all.

#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod harness;
mod round_trip;
