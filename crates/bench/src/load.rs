//! Closed-loop load: each of several lanes starts its next operation when its last has ended.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use serde::Deserialize;
use tokio::time::timeout;

/// How long after the end of a run its last operations may take.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Load {
    pub in_flight: usize,
    pub warm_up: Duration,
    pub length: Duration,
}

/// With the names that the peers' script prints.
#[derive(Clone, Copy, Deserialize)]
pub struct Figures {
    pub ops_per_s: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}/s, p50 {:.2} ms, p99 {:.2} ms", self.ops_per_s, self.p50_ms, self.p99_ms)
    }
}

impl Load {
    /// Measures the operations that end after the warm-up and in time. Their numbers follow each other
    /// from a random start, so two runs on one server share no task.
    pub async fn run(self, operation: impl AsyncFn(usize) -> Result<()>) -> Result<Figures> {
        let from = Instant::now() + self.warm_up;
        let (until, next, times) = (from + self.length, Cell::new(first_number()), RefCell::new(Vec::new()));
        let lane = async || {
            let mut began = Instant::now();
            while began < until {
                operation(next.replace(next.get() + 1)).await?;
                let ended = Instant::now();
                if (from..until).contains(&ended) {
                    times.borrow_mut().push(ms(ended - began));
                }
                began = ended;
            }
            Ok(())
        };
        let limit = self.warm_up + self.length + PATIENCE;
        timeout(limit, lanes(self.in_flight, lane)).await.context("the server stopped answering")??;
        let mut times = times.into_inner();
        ensure!(!times.is_empty(), "no operation ended in time; give it more --seconds");
        Ok(Figures {
            ops_per_s: times.len() as f64 / self.length.as_secs_f64(),
            p50_ms: percentile(&mut times, 50),
            p99_ms: percentile(&mut times, 99),
        })
    }
}

pub fn first_number() -> usize {
    rand::random_range(0..1 << 48)
}

/// Does the operations `0..count`, and gives their results in that order.
pub async fn each<T>(
    count: usize,
    in_flight: usize,
    operation: impl AsyncFn(usize) -> Result<T>,
) -> Result<Vec<T>> {
    let (next, results) = (Cell::new(0), RefCell::new(Vec::with_capacity(count)));
    let lane = async || {
        while next.get() < count {
            let number = next.replace(next.get() + 1);
            let result =
                timeout(PATIENCE, operation(number)).await.context("the server stopped answering")??;
            results.borrow_mut().push((number, result));
        }
        Ok(())
    };
    lanes(in_flight, lane).await?;
    let mut results = results.into_inner();
    results.sort_unstable_by_key(|(number, _)| *number);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

async fn lanes(count: usize, lane: impl AsyncFn() -> Result<()>) -> Result<()> {
    (0..count).map(|_| lane()).collect::<FuturesUnordered<_>>().try_collect().await
}

/// The median time of an operation that is done `count` times, one after the other.
pub async fn median_ms(count: usize, operation: impl AsyncFn() -> Result<()>) -> Result<f64> {
    let timed = async |_| {
        let began = Instant::now();
        operation().await.map(|()| ms(began.elapsed()))
    };
    Ok(percentile(&mut each(count, 1, timed).await?, 50))
}

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// Not a number if there are no values.
pub fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() * percent / 100).copied().unwrap_or(f64::NAN)
}
