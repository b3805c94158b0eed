//! Turns what an agent says of a tool call into Sayso's calls. What it leaves out makes them unreadable, so they ask.

use std::collections::BTreeSet;
use std::path::Path;

use sayso_client::shell::shell_line;

use crate::hook::links::Disk;
use crate::mcp::action_name;
use crate::proxy::links::with_real_paths;
use crate::proxy::object::Object;

const PATH_KEYS: [&str; 9] = [
    "path",
    "paths",
    "file_path",
    "filePath",
    "absolute_path",
    "notebook_path",
    "dir_path",
    "source",
    "destination",
];
const FOLDER_KEYS: [&str; 4] = ["cwd", "workdir", "dir_path", "directory"];

pub struct Asked {
    pub action: String,
    pub args: Object,
    pub cwd: String,
}

/// At least one. All must be allowed.
pub fn calls(tool_call: &Object, cwd: &str) -> Vec<Asked> {
    let (kind, input) = (tool_call.text("kind").unwrap_or_default(), tool_call.object("rawInput"));
    let asked = |action: &str, args| Asked { action: action.into(), args, cwd: cwd.into() };
    let described = |keys: &[(&str, &str)]| {
        let given = keys.iter().filter_map(|(key, own)| Some((key, tool_call.get(own)?)));
        given.fold(Object::default(), |args, (key, value)| args.with(key, value))
    };
    let whole = || {
        described(&[
            ("title", "title"),
            ("input", "rawInput"),
            ("locations", "locations"),
            ("content", "content"),
        ])
    };
    // The input's members are the arguments, so that a rule finds them.
    let plain = || if input.keys().next().is_some() { input.clone() } else { whole() };
    let name = tool_call.text("name").filter(|name| !name.is_empty());
    if let Some((server, tool)) =
        name.as_deref().and_then(|name| name.strip_prefix("mcp__")?.split_once("__"))
    {
        return vec![asked(&format!("{}.{}", action_name(server), action_name(tool)), plain())];
    }
    let command = command(&input);
    if kind == "execute" || command.is_some() && matches!(kind.as_str(), "read" | "search") {
        let folder = FOLDER_KEYS.iter().find_map(|key| input.text(key)).map(|folder| absolute(&folder, cwd));
        let cwd = folder.unwrap_or_else(|| cwd.into());
        let args = command.and_then(|line| with_line(&input, &line, &cwd)).unwrap_or_else(whole);
        return vec![Asked { cwd, ..asked("shell.run", args) }];
    }
    let (mut named, deleted) = paths(tool_call, &input);
    let files = |action, paths: &BTreeSet<String>| {
        let paths = with_real_paths(
            paths.iter().map(|path| absolute(path, cwd)).collect::<BTreeSet<_>>().into_iter().collect(),
        );
        let args = described(&[("title", "title"), ("input", "rawInput"), ("content", "content")]);
        match &paths[..] {
            [] => asked(action, args),
            [path] => asked(action, args.with("path", path)),
            paths => asked(action, args.with("path", paths)),
        }
    };
    match kind.as_str() {
        "search" | "fetch"
            if named.is_empty() && input.get("url").is_none() && input.get("query").is_some() =>
        {
            vec![asked("web.search", plain())]
        }
        "fetch" => vec![asked("web.fetch", plain())],
        "read" | "search" => {
            named.extend((named.is_empty() && kind == "search" && !cwd.is_empty()).then(|| cwd.into()));
            vec![files("files.read", &named)]
        }
        "edit" if deleted.is_empty() => vec![files("files.write", &named)],
        "edit" => vec![files("files.write", &named), files("files.delete", &deleted)],
        "delete" => vec![files("files.delete", &named)],
        // Nothing says which path is the source.
        "move" => vec![files("files.write", &named), files("files.delete", &named)],
        _ => {
            let name = name.unwrap_or_else(|| if kind.is_empty() { "other".into() } else { kind.clone() });
            vec![asked(&format!("acp.{}", action_name(&name)), plain())]
        }
    }
}

/// The input with its line, and the links that the line meets. Nothing if they cannot all be found.
fn with_line(input: &Object, line: &str, cwd: &str) -> Option<Object> {
    let (mut disk, home) = (Disk::default(), std::env::home_dir().unwrap_or_default());
    disk.line(line, cwd, home.to_str()?).ok()?;
    let (args, links) = (input.clone().with("command", line), disk.take_links());
    Some(if links.is_empty() { args } else { args.with("links", &links) })
}

/// A line, or a program and its arguments in one list or apart.
fn command(input: &Object) -> Option<String> {
    let key = ["command", "cmd"].into_iter().find(|key| input.get(key).is_some())?;
    let arguments: Vec<String> = input.get("args").map_or(Some(Vec::new()), |_| input.read("args"))?;
    let words: Vec<String> = match input.text(key) {
        Some(line) if arguments.is_empty() => return Some(line),
        Some(program) => vec![program],
        None => input.read(key)?,
    };
    let words = [words, arguments].concat();
    words.split_first().map(|(program, arguments)| shell_line(program, arguments))
}

/// Every path that is named anywhere, and those that a diff deletes or moves away.
fn paths(tool_call: &Object, input: &Object) -> (BTreeSet<String>, BTreeSet<String>) {
    let list = |object: &Object, key| object.read::<Vec<Object>>(key).unwrap_or_default();
    let (content, mut deleted) = (list(tool_call, "content"), BTreeSet::new());
    let changes: Vec<Object> = content.iter().flat_map(|diff| list(diff, "changes")).collect();
    for change in &changes {
        deleted.extend(match change.text("operation").as_deref() {
            Some("delete") => change.text("path"),
            Some("move") => change.text("oldPath"),
            _ => None,
        });
    }
    let locations = list(tool_call, "locations");
    let located = locations.iter().chain(&content).chain(&changes);
    let mut named: BTreeSet<String> =
        located.flat_map(|item| [item.text("path"), item.text("oldPath")]).flatten().collect();
    for key in PATH_KEYS {
        named.extend(input.text(key).into_iter().chain(input.read::<Vec<String>>(key).into_iter().flatten()));
    }
    (named, deleted)
}

/// What starts from `~` or a variable is left for Sayso to work out.
fn absolute(path: &str, cwd: &str) -> String {
    if path.starts_with(['~', '$']) {
        path.into()
    } else {
        Path::new(cwd).join(path).to_string_lossy().into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_tool_call_becomes_the_calls_that_it_stands_for() {
        let cases = [
            (
                r#""kind":"execute","rawInput":{"command":"ls","n":9007199254740993}"#,
                r#"shell.run {"command":"ls","n":9007199254740993}"#,
            ),
            (
                r#""kind":"execute","rawInput":{"command":["sh","-c","a; b"]}"#,
                r#"shell.run {"command":"sh -c 'a; b'"}"#,
            ),
            (
                r#""kind":"execute","rawInput":{"command":"rm","args":["a"]}"#,
                r#"shell.run {"command":"rm a","args":["a"]}"#,
            ),
            (r#""kind":"execute","title":"ls""#, r#"shell.run {"title":"ls"}"#),
            (r#""kind":"read","rawInput":{"command":"rm a"}"#, r#"shell.run {"command":"rm a"}"#),
            (
                r#""kind":"read","locations":[{"path":"a"},{"path":"/none/a"}]"#,
                r#"files.read {"path":"/none/a"}"#,
            ),
            (r#""kind":"search""#, r#"files.read {"path":"/none"}"#),
            (r#""kind":"edit""#, "files.write {}"),
            (
                r#""kind":"edit","locations":[{"path":"a"}],"rawInput":{"file_path":"~/b"}"#,
                r#"files.write {"input":{"file_path":"~/b"},"path":["/none/a","~/b"]}"#,
            ),
            (
                r#""kind":"move","locations":[{"path":"a"}]"#,
                r#"files.write {"path":"/none/a"} files.delete {"path":"/none/a"}"#,
            ),
            (r#""kind":"fetch","rawInput":{"url":"u"}"#, r#"web.fetch {"url":"u"}"#),
            (r#""kind":"fetch","rawInput":{"query":"q"}"#, r#"web.search {"query":"q"}"#),
            (r#""kind":"read","name":"mcp__crm__get","rawInput":{"id":1}"#, r#"crm.get {"id":1}"#),
            (r#""kind":"switch_mode","title":"Go?""#, r#"acp.switch_mode {"title":"Go?"}"#),
            ("", "acp.other {}"),
        ];
        for (fields, want) in cases {
            let calls = calls(&Object::parse(&format!("{{{fields}}}")).unwrap(), "/none");
            let shown: Vec<_> = calls.iter().map(|call| format!("{} {}", call.action, call.args)).collect();
            assert_eq!(shown.join(" "), want);
        }
    }
}
