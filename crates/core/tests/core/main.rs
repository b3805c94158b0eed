//! The core from outside: the contract's scenarios, their runner, and seeded properties.

mod scenarios;
