//! Checkpoints, and `sayso undo`.

use std::os::unix::fs::PermissionsExt;

use super::*;

impl Desk {
    /// Plays a tool that writes a file, and gives the call's id.
    async fn edit(&self, name: &str, content: &str) -> String {
        let event = self.before("claude", "NotebookEdit", json!({"notebook_path": self.path(name)}));
        assert_eq!(self.hook("claude", &event).await, "allow");
        self.write(name, content);
        self.after("claude", &event, json!({})).await;
        event["tool_use_id"].as_str().unwrap().into()
    }

    async fn undo(&self, arguments: &[&str]) -> Output {
        run(self.program(SAYSO, &["undo"]).args(arguments)).await
    }
}

#[tokio::test]
async fn a_call_or_a_whole_task_is_undone() {
    let desk = Desk::new("full").await;
    let old = [0xff, 0, b'\r', b'\n'];
    desk.write("app/run.sh", old);
    desk.write("app/a", "a0");
    desk.link("app/link", "a");
    fs::set_permissions(desk.path("app/run.sh"), fs::Permissions::from_mode(0o750)).unwrap();
    let first = desk.edit("app/a", "a1").await;
    desk.edit("app/a", "a2").await;
    desk.edit("app/new/b", "b").await;
    let patch = desk.before(
        "codex",
        "apply_patch",
        json!({"command": "*** Delete File: run.sh\n*** Delete File: link"}),
    );
    assert_eq!(desk.hook("codex", &patch).await, "allow");
    ["app/run.sh", "app/link"].iter().for_each(|name| fs::remove_file(desk.path(name)).unwrap());
    let last = desk.edit("app/a", "a3").await;

    desk.undo(&[]).await.exits(0).says(&[
        &first,
        "s1",
        &desk.path("app/new/b"),
        "Terminal commands cannot be undone",
    ]);
    assert_eq!(desk.undo(&["--task", "s1", "--list", "--json"]).await.json().as_array().unwrap().len(), 5);
    desk.undo(&[&first]).await.exits(1).says(&["was changed after", "Nothing was changed"]);
    desk.undo(&[&last]).await.exits(0).says(&["Restored"]);
    assert_eq!(desk.read("app/a"), "a2");
    desk.undo(&["--task", "s1"]).await.exits(0).says(&["Removed", "Terminal commands cannot be undone"]);
    assert_eq!([desk.read("app/a"), desk.read("app/link"), desk.read("app/new/b")], ["a0", "a0", "(absent)"]);
    assert_eq!(fs::read(desk.path("app/run.sh")).unwrap(), old);
    let mode = |name| fs::metadata(desk.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("app/run.sh"), mode("home/.sayso/checkpoints")), (0o750, 0o700));
    desk.undo(&[&last]).await.exits(1).says(&["has no checkpoint"]);
}

#[tokio::test]
async fn a_later_change_is_never_lost() {
    let desk = Desk::new("full").await;
    desk.write("app/a", "a0");
    desk.edit("app/a", "a1").await;
    desk.write("app/a", "mine, between two calls");
    desk.edit("app/a", "a2").await;
    desk.edit("app/b", "b").await;
    desk.undo(&["--task", "s1"]).await.exits(1).says(&[&desk.path("app/a")]);
    assert_eq!([desk.read("app/a"), desk.read("app/b")], ["a2", "b"]);

    let forced = desk.undo(&["--task", "s1", "--force", "--json"]).await.exits(0).json();
    assert_eq!([desk.read("app/a"), desk.read("app/b")], ["a0", "(absent)"]);
    desk.undo(&[forced["saved_as"].as_str().unwrap()]).await.exits(0);
    assert_eq!(desk.read("app/a"), "a2");

    desk.write("app/src/c", "c0");
    let call = desk.edit("app/src/c", "c1").await;
    fs::rename(desk.path("app/src"), desk.path("keys/src")).unwrap();
    desk.link("app/src", "../keys/src");
    desk.undo(&[&call, "--force"]).await.exits(1).says(&["become a link"]);
    assert_eq!(desk.read("keys/src/c"), "c1");
}

#[tokio::test]
async fn only_allowed_writes_are_kept_and_none_runs_without_its_checkpoint() {
    let desk = Desk::new("auto").await;
    let write =
        |name| desk.before("gemini", "write_file", json!({"file_path": desk.path(name), "content": "new"}));
    assert_eq!(desk.reasons("gemini", &write("keys/a")).await, "stop_line");
    assert_eq!(desk.hook("gemini", &desk.shell("gemini", "touch a")).await, "allow");
    assert_eq!(desk.undo(&["--json"]).await.json(), json!([]));

    // The host never reports this call's end.
    desk.write("app/a", "old");
    assert_eq!(desk.hook("gemini", &write("app/a")).await, "allow");
    desk.write("app/a", "new");
    desk.undo(&["--task", "s1"]).await.exits(0);
    assert_eq!(desk.read("app/a"), "old");

    desk.write("app/large", vec![0; 11 << 20]);
    let call = desk.edit("app/large", "small").await;
    desk.undo(&[&call]).await.exits(1).says(&["not kept", "too large"]);

    fs::remove_dir_all(desk.path("home/.sayso/checkpoints")).unwrap();
    desk.write("home/.sayso/checkpoints", "");
    assert_has(&desk.hook("gemini", &write("app/a")).await, &["cannot keep a checkpoint"]);
    assert_eq!(desk.last("call_reported").await["outcome"], "failed");
}
