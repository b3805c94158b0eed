//! A model-written working day of 600 tool calls, answered by somebody who always picks the widest grant.

use sayso_client::proto::{AnswerRequest, Scope};

use super::*;

const DAY: &str = include_str!("day.txt");

/// The hook's input for each line. The file's head says how a line is written.
fn calls(desk: &Desk) -> Vec<Value> {
    let (mut calls, mut session) = (Vec::new(), "");
    for line in DAY.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (tool, rest) = line.split_once(' ').unwrap_or((line, ""));
        let inputs = rest.split(' ').map(
            |path| json!({"file_path": path, "content": "new", "old_string": "old", "new_string": "new"}),
        );
        let (tool, inputs) = match tool {
            "==" => {
                session = rest;
                continue;
            }
            "$" => ("Bash", vec![json!({"command": rest.replace('⏎', "\n")})]),
            "Read" | "Edit" | "Write" => (tool, inputs.collect()),
            _ => (tool, vec![json!({"pattern": rest, "query": rest, "url": rest, "prompt": rest})]),
        };
        let event = |input| with(&desk.before("claude", tool, input), json!({"session_id": session}));
        calls.extend(inputs.into_iter().map(event));
    }
    calls
}

/// The cards that the day opens on a level.
async fn replay(level: &str) -> Vec<Card> {
    let desk = Desk::new(level).await;
    run(&mut desk.sayso("kim", &["connect", "claude", "--level", level])).await.exits(0);
    let (calls, kim, mut cards) = (calls(&desk), desk.tenant.client("kim"), Vec::new());
    assert_eq!(calls.len(), 600);
    for event in calls {
        let mut hook = fed(&mut desk.program(SAYSO, &["hook", "claude"]), event.to_string());
        let mut answer_cards = async || {
            let waiting = ListCardsRequest { for_me: true, ..Default::default() };
            for card in kim.list_cards(waiting).await.unwrap().cards {
                let always = card.offers.iter().filter(|offer| offer.scope() == Scope::Always);
                let (scope, similar) =
                    always.map(|offer| (offer.scope, offer.similar)).max().unwrap_or_default();
                kim.answer(AnswerRequest { scope, similar, ..answer(&card.id, Decision::Approve) })
                    .await
                    .unwrap();
                cards.push(card);
            }
        };
        let mut polls = 0;
        eventually("the hook", async || {
            polls += 1;
            if polls % 20 == 0 {
                answer_cards().await;
            }
            hook.has_ended().then_some(())
        })
        .await;
        // A question for the user gets no answer from the hook, which is how Codex is told yes.
        let form = if event["tool_name"] == "AskUserQuestion" { "codex" } else { "claude" };
        assert_eq!(said(form, hook.output()), "allow", "{event}");
    }
    println!("{level}: {} cards", cards.len());
    cards.iter().for_each(|card| println!("  {:?} {:?}", card.reasons, card.title));
    cards
}

#[tokio::test]
async fn on_auto_it_opens_at_most_25_cards() {
    assert!((1..=25).contains(&replay("auto").await.len()));
}

#[tokio::test]
async fn on_full_only_the_stop_line_and_always_gates_ask() {
    let cards = replay("full").await;
    let mut reasons: Vec<_> = cards.iter().flat_map(|card| card.reasons.iter().map(String::as_str)).collect();
    reasons.sort_unstable();
    reasons.dedup();
    assert_eq!(reasons, ["secret", "stop_line"]);
}
