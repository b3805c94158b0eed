//! Lets connections take turns.
//!
//! With a task for each request, a connection that has a thousand in flight would put them all ahead
//! of another's one, at every step. So a connection's requests share one task, which gives way after a few.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;

/// How many requests move on in one turn.
const TURN_POLLS: usize = 32;

/// Runs the requests of one connection.
#[derive(Clone)]
pub struct Turns {
    queue: mpsc::UnboundedSender<Request>,
    polls: Arc<AtomicUsize>,
}

struct Request {
    work: Pin<Box<dyn Future<Output = ()> + Send>>,
    /// Made in this turn, by all of the connection's requests.
    polls: Arc<AtomicUsize>,
}

impl Turns {
    /// Its task ends once the connection and its requests have.
    pub fn start() -> Turns {
        let (queue, mut queued) = mpsc::unbounded_channel();
        let turns = Turns { queue, polls: Arc::default() };
        let (polls, mut requests) = (turns.polls.clone(), FuturesUnordered::new());
        let turn = move |context: &mut Context| {
            let is_closed = loop {
                match queued.poll_recv(context) {
                    Poll::Ready(Some(request)) => requests.push(request),
                    polled => break polled.is_ready(),
                }
            };
            polls.store(0, Relaxed);
            while let Poll::Ready(Some(())) = requests.poll_next_unpin(context) {}
            if is_closed && requests.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        };
        // The turn is the budget. Tokio's own would leave the rest of it to be polled in vain.
        tokio::spawn(tokio::task::coop::unconstrained(std::future::poll_fn(turn)));
        turns
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Turns {
    fn execute(&self, work: F) {
        _ = self.queue.send(Request { work: Box::pin(work), polls: self.polls.clone() });
    }
}

impl Future for Request {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        if self.polls.fetch_add(1, Relaxed) < TURN_POLLS {
            return self.work.as_mut().poll(context);
        }
        // `FuturesUnordered` gives way when its futures wake themselves.
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

#[cfg(test)]
mod tests {
    use hyper::rt::Executor;

    use super::*;

    #[tokio::test]
    async fn one_request_does_not_wait_for_another_connections_thousand() {
        let (order, mut ran) = mpsc::unbounded_channel();
        for (connection, requests) in [("flood", 1000), ("quiet", 1)] {
            let turns = Turns::start();
            for _ in 0..requests {
                let order = order.clone();
                turns.execute(async move { order.send(connection).unwrap() });
            }
        }
        drop(order);
        let mut all = Vec::new();
        while ran.recv_many(&mut all, 2000).await > 0 {}
        assert_eq!(all.len(), 1001);
        assert_eq!(all.iter().position(|connection| *connection == "quiet"), Some(TURN_POLLS));
    }
}
