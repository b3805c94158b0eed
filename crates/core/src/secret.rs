//! Secret paths: files that hold credentials, and the settings that decide what runs unasked.

use crate::path::{Name, Path, PathPattern, Place};

/// What is done with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Access {
    Read,
    /// A read of a folder and all that is under it.
    ReadTree,
    Change,
}

const FOLDERS: [&str; 5] = [".ssh", ".aws", ".gnupg", ".kube", ".sayso"];
const FILES: [&str; 5] = [".env", ".env.*", ".netrc", ".npmrc", ".pypirc"];
const ENDINGS: [&str; 2] = [".pem", ".key"];
const SAMPLE_ENDINGS: [&str; 3] = [".example", ".sample", ".template"];

/// Folders, each with its entries that set hooks. Replacing a hidden one of these folders changes them too.
const HOOK_SETTINGS: [(&str, &[&str]); 12] = [
    (".git", &["config", "config.worktree", "hooks"]),
    (".claude", &["settings.json", "settings.local.json", "hooks"]),
    (".codex", &["config.toml", "hooks.json", "hooks"]),
    (".gemini", &["settings.json", "hooks", "policies", "trustedFolders.json"]),
    (".cursor", &["hooks.json", "hooks"]),
    (".windsurf", &["hooks.json"]),
    (".github", &["hooks"]),
    ("claude-code", &["managed-settings.json", "managed-settings.d"]),
    ("ClaudeCode", &["managed-settings.json", "managed-settings.d"]),
    ("codex", &["requirements.toml", "managed_config.toml"]),
    ("gemini-cli", &["settings.json", "system-defaults.json"]),
    ("cursor", &["hooks.json"]),
];

/// Whether this access to `path` meets the `secret` gate. `listed` is the list `secrets`.
pub fn is_secret(path: &Path, access: Access, place: &Place, listed: &[PathPattern]) -> bool {
    let names: Vec<Name> = path.names().collect();
    holds_credentials(&names)
        || listed.iter().any(|pattern| is_listed(path, &names, pattern, place))
        || match access {
            Access::Read => names.iter().any(|name| name.is_any_depth()) && path.holds_home(place),
            Access::ReadTree => path.holds_home(place),
            Access::Change => sets_hooks(&names),
        }
}

fn holds_credentials(names: &[Name]) -> bool {
    let is_among = |name: Name, secrets: &[&str]| {
        name.text.starts_with('.') && secrets.iter().any(|secret| Name::glob(secret).overlaps(name))
    };
    let is_secret_file = |file: &Name| {
        ends_with_any(file.text, &ENDINGS)
            || is_among(*file, &FILES) && !ends_with_any(file.text, &SAMPLE_ENDINGS)
    };
    names.iter().any(|name| is_among(*name, &FOLDERS)) || names.last().is_some_and(is_secret_file)
}

/// Any `*` could match a name that is listed for every folder, so there a glob needs its leading dot.
fn is_listed(path: &Path, names: &[Name], pattern: &PathPattern, place: &Place) -> bool {
    let aims = |name: &Name| name.wild && (name.text.starts_with('.') || !pattern.is_relative());
    pattern.is_named_by(path, place)
        || names.iter().any(aims)
            && !names.iter().any(|name| name.is_any_depth())
            && pattern.is_reached_by(path, place)
}

fn sets_hooks(names: &[Name]) -> bool {
    names.iter().enumerate().any(|(n, name)| {
        // A bare `*` is not taken for one of the system-wide folders.
        let name = Name { wild: name.wild && name.text.starts_with('.'), ..*name };
        let mut settings = HOOK_SETTINGS.iter().filter(|(folder, _)| Name::literal(folder).overlaps(name));
        settings.any(|(folder, entries)| match names.get(n + 1) {
            Some(next) => entries.iter().any(|entry| Name::literal(entry).overlaps(*next)),
            None => folder.starts_with('.') && *folder != ".github",
        })
    })
}

fn ends_with_any(text: &str, endings: &[&str]) -> bool {
    let ending = text.rfind('.').map_or("", |dot| &text[dot..]);
    endings.iter().any(|known| known.eq_ignore_ascii_case(ending))
}

#[cfg(test)]
mod tests {
    use super::Access::{Change, Read, ReadTree};
    use super::*;

    #[test]
    fn secret_paths_are_found_however_they_are_spelled() {
        let listed =
            ["/etc/app/prod.yml", "token.json", ".vault-*"].map(|text| PathPattern::parse(text).unwrap());
        let place = Place::new(Some("/srv/app"), Some("/home/mel"));
        let cases = [
            (
                Read,
                true,
                ".env .ENV.local a/b.pem tls.KEY ~/.ssh ~/.aws/config /x/.sayso/key ~/.netrc .npmrc",
            ),
            (Read, true, r"$DIR/.env ~bo/.kube/config C:\Users\mel\.ssh\id C:\app\.env. C:\app\.env::$DATA"),
            (Read, true, "~/.s* .env* .e?v .[a-z]* *.pem ~/.*/id ~/**"),
            (Read, true, "/etc/app/prod.yml /etc/app/p* a/token.json $DIR/token.json .v*"),
            (Read, false, ".env.example .env.local.sample .env.template .envrc .env/bin/python key a.keys"),
            (
                Read,
                false,
                "* src/* *.json ** .git* ~/* $FILE ~ / .git/config .claude/settings.json .ssh/../a",
            ),
            (ReadTree, true, "~ /home / /HOME/mel ../.. /home/* ~/* ~bo"),
            (ReadTree, false, ". ~/code /home/bo /srv $DIR"),
            (Change, true, ".claude/settings.json ~/.claude/settings.local.json .codex/config.toml .claude"),
            (Change, true, ".git/config .git/hooks/pre-commit .git .git/* .gi*/config .cursor/hooks.json"),
            (
                Change,
                true,
                ".gemini/settings.json ~/.gemini/policies/a.toml /etc/claude-code/managed-settings.json",
            ),
            (Change, false, ".claude/notes.md .git/index.lock .gitignore .github settings.json * */* ** ~"),
        ];
        for (access, want, paths) in cases {
            for text in paths.split(' ') {
                let path = Path::resolve(text, &place);
                assert_eq!(is_secret(&path, access, &place, &listed), want, "{access:?} {text}");
            }
        }
    }

    #[test]
    fn a_call_with_no_home_still_has_secrets() {
        let place = Place::default();
        let listed = [PathPattern::parse("~/private/**").unwrap()];
        let cases = [("~", true), ("~/..", true), ("/", true), ("/home/mel/private/a", true), ("src", false)];
        for (text, want) in cases {
            assert_eq!(is_secret(&Path::resolve(text, &place), ReadTree, &place, &listed), want, "{text}");
        }
    }
}
