//! Tells a page, by server-sent events, which card has changed. The page then fetches itself again.

use std::convert::Infallible;
use std::sync::Arc;

use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use futures_util::{StreamExt, stream};
use sayso_client::proto::watch_response::Item;
use tokio::sync::Notify;

use crate::problem::Result;
use crate::visit::Visit;

/// Each event is a card's id, `all`, or `beat`. The stream ends at the first break, so that the page can show it.
pub async fn events(visit: Visit) -> Result {
    let broken = Arc::new(Notify::new());
    let on_break = broken.clone();
    let watch = visit.client.watch(visit.fields.number("after")?, move |_| on_break.notify_one());
    let changes =
        watch.take_until(broken.notified_owned()).filter_map(async |response| match response.ok()?.item? {
            Item::Change(change) => change.card.map(|card| card.id),
            Item::Snapshot(page) => page.last.then(|| "all".to_owned()),
            Item::Heartbeat(_) => Some("beat".to_owned()),
        });
    let events = stream::iter(["beat".to_owned()]).chain(changes);
    let events = Sse::new(events.map(|data| Ok::<_, Infallible>(Event::default().data(data))));
    Ok(([("x-accel-buffering", "no")], events).into_response())
}
