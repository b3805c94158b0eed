//! Reading cards: `inbox`, `inbox --watch` and `show`.

use std::collections::HashMap;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use futures_util::{StreamExt, TryStreamExt};
use sayso_client::proto::watch_response::Item;
use sayso_client::proto::{Card, CardState, Decision, ListCardsRequest};
use serde::Serialize;

use super::{PAGE_MAX, connect, reconnecting};
use crate::card::{is_open, render};
use crate::json;
use crate::output::{BOLD, DIM, DONE, Format, Line, PLAIN, emit_json, say, say_all, style_of, table};
use crate::sheet::Layout;
use crate::text::{count, instant, joined, labelled, moment, shortened};

const TITLE_CHARACTERS_MAX: usize = 80;

#[derive(Args)]
pub struct Inbox {
    /// Print the open cards, then every change, reconnecting as needed
    #[arg(long)]
    watch: bool,
    /// Resume a watch after this sequence number
    #[arg(long, value_name = "SEQ", requires = "watch")]
    after: Option<u64>,
    /// Closed cards too, newest first
    #[arg(long, conflicts_with = "watch")]
    all: bool,
    /// Only cards that would take your vote
    #[arg(long, conflicts_with = "watch")]
    for_me: bool,
    /// Only this agent's
    #[arg(long)]
    agent: Option<String>,
    /// Only this batch's
    #[arg(long)]
    batch: Option<String>,
    /// At most this many
    #[arg(long, value_name = "N", conflicts_with = "watch")]
    limit: Option<usize>,
}

impl Inbox {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        if self.watch {
            return self.follow(format).await;
        }
        let limit = self.limit.unwrap_or(usize::MAX);
        let request = ListCardsRequest {
            all: self.all,
            for_me: self.for_me,
            agent: self.agent.unwrap_or_default(),
            batch: self.batch.unwrap_or_default(),
            page_size: limit.try_into().unwrap_or(PAGE_MAX).min(PAGE_MAX),
            page_token: String::new(),
        };
        let cards: Vec<_> = connect()?.cards(request).take(limit).try_collect().await?;
        let (if_empty, human) =
            (if self.all { "No cards." } else { "No open cards." }, if self.all { summary } else { batched });
        format.print_list(json::list(&cards, json::card), if_empty, || human(&cards))?;
        DONE
    }

    async fn follow(self, format: Format) -> Result<ExitCode> {
        let is_wanted = |card: &Card| {
            self.agent.as_ref().is_none_or(|agent| *agent == card.agent)
                && self.batch.as_ref().is_none_or(|batch| *batch == card.batch)
        };
        let mut items = connect()?.watch(self.after.unwrap_or(0), reconnecting);
        // A snapshot is held until its last page, which has its position.
        let mut held = Vec::new();
        while let Some(response) = items.try_next().await? {
            match response.item {
                Some(Item::Snapshot(page)) => {
                    if page.first {
                        held.clear();
                    }
                    held.extend(page.cards.into_iter().filter(is_wanted));
                    if page.last {
                        print_snapshot(format, response.seq, &std::mem::take(&mut held))?;
                    }
                }
                Some(Item::Change(change)) => {
                    if let Some(card) = change.card.filter(is_wanted) {
                        print_change(format, response.seq, &change.kind, &card)?;
                    }
                }
                Some(Item::Heartbeat(_)) | None => {}
            }
        }
        DONE
    }
}

#[derive(Serialize)]
struct Watched<'a, C> {
    seq: u64,
    kind: &'a str,
    #[serde(flatten)]
    card: C,
}

fn print_snapshot(format: Format, seq: u64, cards: &[Card]) -> Result<()> {
    if format == Format::Json {
        return cards.iter().try_for_each(|card| print_change(format, seq, "snapshot", card));
    }
    say_all(batched(cards))?;
    Ok(say(Line::styled(DIM, format!("{}. Watching for changes.", count(cards.len(), "open card"))))?)
}

fn print_change(format: Format, seq: u64, kind: &str, card: &Card) -> Result<()> {
    if format == Format::Json {
        return emit_json(&Watched { seq, kind, card: json::card(card) });
    }
    if card.state() == CardState::Pending {
        return Ok(say_all(render(card, Layout::brief(), "sayso"))?);
    }
    let state = card.state().word();
    let what = joined([&labelled("by", &card.ended_by), &card.id, &title(card)], " · ");
    Ok(say(Line::styled(style_of(state), state).then(PLAIN, format!(" {what}")))?)
}

fn title(card: &Card) -> String {
    shortened(&card.title, TITLE_CHARACTERS_MAX).unwrap_or_else(|| card.title.clone())
}

/// The cards in their order, with each batch gathered at its first card.
fn batched(cards: &[Card]) -> Vec<Line> {
    let (mut groups, mut places) = (Vec::<Vec<&Card>>::new(), HashMap::new());
    for card in cards {
        let place = if card.batch.is_empty() {
            groups.len()
        } else {
            *places.entry((&card.agent, &card.batch)).or_insert(groups.len())
        };
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(card);
    }
    let (layout, mut lines) = (Layout::brief(), Vec::new());
    for group in groups {
        if group.len() > 1 {
            let yours = group
                .iter()
                .filter(|card| card.decisions().any(|decision| decision == Decision::Approve))
                .count();
            lines.push(Line::styled(
                BOLD,
                format!(
                    "A batch of {}, {yours} for you; one answer may name several:",
                    count(group.len(), "card")
                ),
            ));
        }
        lines.extend(group.into_iter().flat_map(|card| render(card, layout, "sayso")));
    }
    lines
}

fn summary(cards: &[Card]) -> Vec<Line> {
    let row = |card: &Card| {
        let [id, agent, action] = [&card.id, &card.agent, &card.action].map(String::clone);
        [id, card.state().word().into(), moment(instant(card.create_time)), agent, action, title(card)]
    };
    let mut lines = table(["CARD", "STATE", "OPENED", "AGENT", "ACTION", "TITLE"], cards.iter().map(row));
    if cards.iter().any(is_open) {
        lines.push(Line::styled(DIM, "`sayso show CARD` has all of a card, and the ways to answer it."));
    }
    lines
}

#[derive(Args)]
pub struct Show {
    card: String,
}

impl Show {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let card = connect()?.get_card(&self.card).await?;
        format.print(json::card(&card), || render(&card, Layout::whole(), "sayso"))?;
        DONE
    }
}
