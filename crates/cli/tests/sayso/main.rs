//! Tests of the whole product: the real `sayso` binary, reached through real clients.
//!
//! Some need PostgreSQL, Redis, Go or grpcurl. `tests/run` provides them all.

#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod access;
mod audit;
mod backups;
mod cards;
mod channels;
mod client;
mod cluster;
mod demo;
mod durability;
mod embedding;
mod examples;
mod fault;
mod harness;
mod hooks;
mod operations;
mod policy;
mod privacy;
mod protocols;
mod requests;
mod round_trip;
mod telemetry;
mod timers;
mod tls;
mod trust;
mod watch;
