//! One suite for SQLite and PostgreSQL, and what only one of them has.
//!
//! The PostgreSQL tests need a server: run them as `tests/services cargo test -p sayso-store`.
#![allow(clippy::unwrap_used)]

mod faults;
mod model;
mod place;
mod postgres;
mod sqlite;
mod tenants;

/// Runs each named test once on each database.
macro_rules! conformance {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::place::Place::sqlite()).await;
            })*
        }
        mod on_postgres {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::place::Place::postgres().await).await;
            })*
        }
    };
}
pub(crate) use conformance;
