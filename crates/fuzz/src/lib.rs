//! What must hold for any input to the parsers that are Sayso's own. A target panics if it does not.
//!
//! `inputs/TARGET` has what fuzzing starts from, and what it has found.

use std::collections::BTreeMap;
use std::path::Component;
use std::sync::LazyLock;

use sayso_adapters::hook::{self, Host, Machine};
use sayso_audit::{Signer, VerifierKey, verify_export};
use sayso_channels::email::{Words, read_reply};
use sayso_core::path::{Match, Path, PathPattern, Place};
use sayso_core::policy::Policy;
use sayso_core::shell::{self, CommandPattern, Kind};
use sayso_core::yaml::{Source, to_yaml};
use sayso_core::{Limits, json, mask};
use serde_json::Value;

/// Gives `None` for an input that is turned away.
pub type Target = fn(&[u8]) -> Option<()>;

pub const TARGETS: [(&str, Target); 6] = [
    ("shell", shell),
    ("path", path),
    ("hook", hook),
    ("reply", reply),
    ("export", export),
    ("policy", policy),
];

fn place() -> Place {
    Place::new(Some("/srv/app"), Some("/home/ann"))
}

/// No line hides a command that stands before or after it, and a pattern that allows a command would also deny it.
fn shell(input: &[u8]) -> Option<()> {
    let (text, place) = (str::from_utf8(input).ok()?, place());
    let split = |text: &str| shell::split(text, &place, Limits::default().parts).ok();
    let is_unreadable =
        |line: &shell::Line| line.pieces.iter().any(|piece| matches!(piece.kind, Kind::Unreadable(_)));
    let finds_canary = |text: &str| {
        let (line, canary) = (split(text)?, Some(Path::resolve("/canary", &place)));
        let is_found = line.pieces.iter().any(|piece| piece.kind == Kind::Delete && piece.path == canary);
        assert!(is_found || is_unreadable(&line), "{text:?} hides its last or first command");
        Some(())
    };
    let line = split(text)?;
    shell::spelled_paths(text, &place, Limits::default().parts).ok()?;
    for command in line.commands.iter().take(8) {
        command.touches_secret(&place, &[]);
        let masked = command.masked(&|word| mask::mask_text(word, &|_| false).into_owned());
        let patterns = [Some(masked.text()), command.similar()].into_iter().flatten();
        for pattern in patterns.filter_map(|text| CommandPattern::parse(&text).ok()) {
            assert!(pattern.catches(command) || !pattern.covers(command), "{pattern:?} {command:?}");
        }
    }
    finds_canary(&format!("rm /canary\n{text}"))?;
    (!is_unreadable(&line) && !text.contains("<<")).then(|| finds_canary(&format!("{text}\n\nrm /canary")))?
}

/// The input is a path and a pattern, on a line each. A grant's folder holds the path directly,
/// and a plain path folds as the standard library's does.
fn path(input: &[u8]) -> Option<()> {
    let ((text, pattern), place) = (str::from_utf8(input).ok()?.split_once('\n')?, place());
    let path = Path::resolve(text, &place);
    if let Some(folder) = path.grant_folder() {
        let shown = path.to_string();
        let name = shown.strip_prefix(&folder).map(|rest| rest.trim_prefix('/'));
        assert!(name.is_some_and(|name| !name.contains('/') && name != ".."), "{text:?}");
    }
    if !text.is_empty()
        && !text.starts_with("//")
        && !text.contains(['~', '$', '%', '`', '*', '?', '[', '{', '\\', ':'])
    {
        let mut folded = std::path::PathBuf::new();
        for name in std::path::Path::new("/srv/app").join(text).components() {
            if name == Component::ParentDir { _ = folded.pop() } else { folded.push(name) }
        }
        assert_eq!(path.to_string(), folded.to_str()?, "{text:?}");
    }
    let pattern = PathPattern::parse(pattern).ok()?;
    assert!(pattern.catches(&path, &place) != Match::No || !pattern.covers(&path, &place), "{input:?}");
    Some(())
}

/// An event that a hook accepts comes to a call at least, since none would be an allow.
fn hook(input: &[u8]) -> Option<()> {
    let machine = Machine { home: "/nowhere".into(), sayso_home: "/nowhere/.sayso".into() };
    let read = Host::ALL.iter().filter_map(|host| hook::calls_in(*host, input, &machine).ok());
    let counts = read.map(|found| {
        for call in &found.calls {
            assert!(call.action.contains('.') && !call.action.contains(['*', ' ', '\n']), "{}", call.action);
            let args = json::parse_object(&call.args.to_string(), 128).expect("its arguments are an object");
            mask::mask_args(&args, &[], &|_| false);
        }
        found.calls.len()
    });
    assert!(counts.min()? > 0);
    Some(())
}

/// The agent reads a reply's note, so the note never holds the token.
fn reply(input: &[u8]) -> Option<()> {
    let reply = read_reply(input, &"Sayso <sayso@acme.example>".parse().ok()?, "sayso-0a1b2c3d-").ok()?;
    if let Words::Yes(note) | Words::No(note) | Words::Other(note) = &reply.words {
        assert!(!note.contains(&reply.token), "{reply:?}");
    }
    Some(())
}

/// An export that verifies has no event but those that were signed.
fn export(input: &[u8]) -> Option<()> {
    static KEY: LazyLock<Option<VerifierKey>> =
        LazyLock::new(|| Signer::new("sayso/acme", [1; 32]).ok()?.verifier_key().parse().ok());
    let events = |export: &[u8]| {
        let lines =
            export.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        lines.filter_map(|line| Some((line["seq"].as_u64()?, line))).collect::<BTreeMap<_, _>>()
    };
    verify_export(input, KEY.as_ref()?, None).ok()?;
    let signed = events(include_bytes!("../inputs/export/whole"));
    for (seq, event) in events(input) {
        assert_eq!(signed.get(&seq), Some(&event));
    }
    Some(())
}

/// A file that is read can be written and read again, and a fault in it gets a message.
fn policy(input: &[u8]) -> Option<()> {
    let source = Source::parse(str::from_utf8(input).ok()?).ok()?;
    let policy =
        Policy::compile(source.value.clone(), None).map_err(|problem| source.locate(problem).to_string());
    if source.value.is_object() {
        assert_eq!(Source::parse(&to_yaml(&source.value)).map(|again| again.value).ok(), Some(source.value));
    }
    policy.ok().map(drop)
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn each_target_holds_for_its_kept_inputs() {
        for (name, target) in super::TARGETS {
            let files = fs::read_dir(format!("{}/inputs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            let accepted = files.filter_map(|file| target(&fs::read(file.unwrap().path()).unwrap()));
            assert!(accepted.count() > 0, "{name} turns all of its inputs away");
        }
    }
}
