//! The core from outside: the contract's scenarios, and their runner.

mod runner;
mod scenarios;
