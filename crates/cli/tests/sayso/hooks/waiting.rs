//! Calls that ask: held, answered, tried again, and run once.

use futures_util::future::join_all;
use sayso_client::proto::CardState;

use super::*;

#[tokio::test]
async fn a_call_is_held_until_it_is_answered_and_a_yes_runs_it_once() {
    let desk = Desk::new("auto").await;
    for host in HOSTS {
        let event = desk.shell(host, &format!("make {host}"));
        let mut hook = desk.start(host, &event, "50s");
        desk.card().await;
        assert!(!hook.has_ended());
        let card = desk.answer(Decision::Approve).await;
        assert_eq!(said(host, hook.finish().await), "allow");
        desk.after(host, &event, json!({})).await;
        assert_eq!(desk.tenant.card(&card.id).await.state(), CardState::Succeeded);
        if host != "gemini" {
            assert_eq!(desk.reasons(host, &event).await, "already_claimed");
        }

        let hook = desk.start(host, &desk.shell(host, &format!("make {host}")), "50s");
        desk.tenant.run("kim", &["deny", &desk.card().await.id, "--note", "Not twice"]).await.exits(0);
        assert_has(&said(host, hook.finish().await), &["refused", "Not twice"]);
    }
}

#[tokio::test]
async fn a_late_answer_is_picked_up_by_the_next_try() {
    let desk = Desk::new("auto").await;
    let event = |host: &str, words: &str| {
        let mut event = desk.shell(host, &format!("make {host}"));
        event["tool_input"]["description"] = words.into();
        event
    };
    let hooks = HOSTS.map(|host| desk.start(host, &event(host, "Build"), "4s").finish());
    let outputs = join_all(hooks).await;
    for (host, output) in HOSTS.into_iter().zip(outputs) {
        let card = desk.cards(false).await.into_iter().find(|card| card.title.ends_with(host)).unwrap();
        assert_has(&said(host, output), &[&format!("card {} is still waiting", card.id), "same call again"]);
        assert_eq!((card.state(), card.why.as_str()), (CardState::Pending, "Build"));
        desk.tenant.answer("kim", &card.id, Decision::Approve).await.unwrap();
        assert_eq!(desk.hook(host, &event(host, "Try the build again")).await, "allow");
    }
    assert_eq!(desk.cards(true).await.len(), 4);
}

#[tokio::test]
async fn the_hosts_own_prompt_gets_the_answer_that_was_given_once() {
    let desk = Desk::new("auto").await;
    let event = desk.shell("codex", "make");
    let hook = desk.start("codex", &event, "50s");
    let card = desk.answer(Decision::Approve).await;
    assert_eq!(said("codex", hook.finish().await), "allow");

    let input = json!({"command": "make", "description": "It needs the network"});
    let prompt = json!({"hook_event_name": "PermissionRequest", "tool_use_id": null, "tool_input": input, "unattended": true});
    for want in ["allow", "deny"] {
        let answer = &desk.start("codex", &with(&event, prompt.clone()), "50s").finish().await.json()["hookSpecificOutput"];
        assert_eq!(
            (&answer["hookEventName"], &answer["decision"]["behavior"]),
            (&json!("PermissionRequest"), &json!(want))
        );
    }
    desk.after("codex", &event, json!({})).await;
    assert_eq!(desk.tenant.card(&card.id).await.state(), CardState::Succeeded);
}

#[tokio::test]
async fn a_patch_that_asks_twice_has_one_card_and_a_review_has_none() {
    let desk = Desk::new("auto").await;
    let patch = "*** Begin Patch\n*** Add File: ../keys/a\n+x\n*** Delete File: b\n*** End Patch";
    let inner = desk.before("codex", "apply_patch", json!({"command": patch}));
    assert_has(&desk.hook("codex", &with(&inner, json!({"review_only": true}))).await, &["approval"]);
    assert!(desk.cards(true).await.is_empty());

    let outer = desk.shell("codex", &format!("apply_patch <<'EOF'\n{patch}\nEOF"));
    let hook = desk.start("codex", &outer, "50s");
    let card = desk.answer(Decision::Approve).await;
    assert_eq!(Vec::from_iter(card.calls.iter().map(|call| &call.action)), ["files.write", "files.delete"]);
    assert_eq!(said("codex", hook.finish().await), "allow");
    let inner = with(&inner, json!({"parent_tool_use_id": outer["tool_use_id"]}));
    assert_eq!(desk.reasons("codex", &inner).await, "allow");
    desk.after("codex", &inner, json!({})).await;
    assert_eq!(desk.tenant.card(&card.id).await.state(), CardState::Succeeded);
}

#[tokio::test]
async fn cursor_asks_once_through_all_its_hooks() {
    let desk = Desk::new("auto").await;
    desk.write(
        "home/.claude/settings.json",
        r#"{"hooks": {"PreToolUse": [{"hooks": [{"command": "sayso hook claude"}]}]}}"#,
    );
    desk.write(
        "home/.cursor/hooks.json",
        r#"{"hooks": {"beforeMCPExecution": [{"command": "sayso hook cursor"}]}}"#,
    );
    let event = desk.shell("cursor", "make");
    let hooks = ["cursor", "claude"].map(|host| desk.start(host, &event, "50s"));
    desk.answer(Decision::Approve).await;
    for hook in hooks {
        assert_eq!(said("cursor", hook.finish().await), "allow");
    }

    let first = desk.before("cursor", "MCP:send", json!({"to": "a"}));
    assert_eq!(desk.hook("cursor", &first).await, "allow");
    let second = json!({
        "hook_event_name": "beforeMCPExecution", "mcp_server_name": "mail", "tool_name": "send", "tool_input": r#"{"to": "a"}"#,
    });
    let hook = desk.start("cursor", &with(&first, second), "50s");
    assert_eq!(desk.answer(Decision::Deny).await.action, "mail.send");
    assert_has(&said("cursor", hook.finish().await), &["refused"]);
}

#[tokio::test]
async fn an_untrusted_folder_opens_one_card_to_trust_it() {
    let desk = Desk::new("auto").await;
    let there = |folder: &str| with(&desk.shell("claude", "ls"), json!({"cwd": desk.path(folder)}));
    let late = said("claude", desk.start("claude", &there("keys"), "4s").finish().await);
    let card = desk.card().await;
    assert_has(&late, &["untrusted_folder", &card.id, "still waiting"]);
    assert_has(&card.differences[0].after_json, &[&desk.path("app"), &desk.path("keys")]);
    let hooks = [(); 3].map(|()| desk.start("claude", &there("keys"), "50s"));
    desk.answer(Decision::Approve).await;
    for hook in hooks {
        assert_eq!(said("claude", hook.finish().await), "allow");
    }

    let hook = desk.start("claude", &there("home"), "50s");
    desk.answer(Decision::Deny).await;
    assert_has(&said("claude", hook.finish().await), &["not approved"]);
    assert_has(&desk.hook("claude", &there("home")).await, &["not approved", "sayso trust"]);
    assert_eq!(desk.cards(true).await.len(), 2);
}
