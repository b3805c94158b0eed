//! The example of a product that embeds Sayso, and the command that makes a platform key.

use serde_json::json;

use crate::harness::*;

#[expect(dead_code, reason = "its `main` only reads the environment")]
#[path = "../../../../examples/embedding/main.rs"]
mod example;

#[tokio::test]
async fn the_example_answers_as_its_own_user_and_the_log_names_both() {
    let server = Server::new().started().await;
    let mut screen = Vec::new();
    example::run(&server.operator(), &mut screen).await.unwrap();
    let want = [
        "the agent is told: ask",
        "user-2 has 0 to answer",
        "user-1 has 1 to answer",
        "user-1 approves: Refund 250 USD to Initech",
        "the agent is told: allow",
    ];
    assert_eq!(String::from_utf8(screen).unwrap().lines().collect::<Vec<_>>(), want);

    let key = run(&mut server.upkeep(&["key", "recover", "--tenant", "globex"])).await.exits(0).stdout;
    let export = run(server.command(&["audit", "export"]).env("SAYSO_TOKEN", key)).await.exits(0);
    let approval =
        export.stdout.lines().find(|line| line.contains("card_approved")).unwrap().replace('\\', "");
    assert!(
        approval.contains(r#""person":"user-1""#) && approval.contains(r#""platform":true"#),
        "{approval}"
    );
}

#[tokio::test]
async fn a_platform_key_comes_on_the_second_line_and_only_when_asked_for() {
    let server = Server::new().started().await;
    let create = async |flags: &[&str]| run(server.command(&["tenant", "create"]).args(flags)).await.exits(0);
    assert_eq!(create(&["plain"]).await.stdout.lines().count(), 1);
    let keys = create(&["embedded", "--platform"]).await.stdout;
    let platform = server.operator().with_key(keys.lines().nth(1).unwrap()).unwrap();
    let caller = platform.acting_as("owner").get_caller().await.unwrap();
    assert_eq!(json!([caller.tenant, caller.person]), json!(["embedded", "owner"]));
    assert_eq!(refusal(platform.get_caller().await).1, "INVALID");
}
