//! Recipients: reading them out of text, and matching them against lists and patterns.

use std::fmt;

use foldhash::HashSet;
use mailparse::{MailAddr, SingleInfo};
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, StrExt, format_smolstr};

/// A mail address in lower case, a phone number without its punctuation, or any other name as it stands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Recipient(SmolStr);

/// Text that holds addresses, but that mail programs could read in more than one way.
#[derive(Debug, PartialEq, Eq)]
pub struct Ambiguous;

impl Recipient {
    /// Everybody that `text` names: nobody if it is blank.
    pub fn parse(text: &str) -> Result<Vec<Recipient>, Ambiguous> {
        let text = text.trim();
        if text.is_empty() {
            Ok(Vec::new())
        } else if is_address(text) {
            Ok(vec![Recipient(text.to_lowercase_smolstr())])
        } else if holds_address(text) {
            address_list(text)
        } else {
            let numbers: Option<Vec<_>> = text.split([',', ';']).map(phone_number).collect();
            Ok(numbers.unwrap_or_else(|| vec![Recipient(text.into())]))
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The form that whatever tightens compares: no case, no `+tag`, no dot after the domain.
    pub fn folded(&self) -> SmolStr {
        let lower = self.0.to_lowercase_smolstr();
        match lower.split_once('@') {
            Some((local, domain)) if local.contains('+') || domain.ends_with('.') => {
                let untagged = local.split('+').next().filter(|name| !name.is_empty()).unwrap_or(local);
                format_smolstr!("{untagged}@{}", domain.trim_end_matches('.'))
            }
            _ => lower,
        }
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn is_address(text: &str) -> bool {
    let plain = |side: &str| {
        !side.is_empty()
            && !side.contains(|c: char| c.is_whitespace() || c.is_control() || "@,;:<>()\"\\".contains(c))
    };
    text.split_once('@').is_some_and(|(local, domain)| plain(local) && plain(domain))
}

/// Whether an `@` stands where an address has it, unlike in `@handle` or `Café @ Home`.
fn holds_address(text: &str) -> bool {
    let joins = |word: &str| word.trim_matches('@').contains('@');
    text.split_whitespace().any(joins) || text.contains('@') && text.contains(['<', ','])
}

fn address_list(text: &str) -> Result<Vec<Recipient>, Ambiguous> {
    // Outlook separates with semicolons, which RFC 5322 keeps for the end of a `group:`.
    let listed = if text.contains(':') { text.into() } else { text.replace_smolstr(";", ",") };
    let mailboxes: Vec<SingleInfo> = mailparse::addrparse(&listed)
        .map_err(|_| Ambiguous)?
        .into_inner()
        .into_iter()
        .flat_map(|entry| match entry {
            MailAddr::Single(mailbox) => vec![mailbox],
            MailAddr::Group(group) => group.addrs,
        })
        .collect();
    // An address that the parser took for a name or a comment might be mailed by another parser.
    let written: usize = text.split('"').step_by(2).map(|unquoted| unquoted.matches('@').count()).sum();
    let named_as_itself = |mailbox: &&SingleInfo| {
        !text.contains('"') && mailbox.display_name.as_ref().is_some_and(|name| *name == mailbox.addr)
    };
    let read = mailboxes.len() + mailboxes.iter().filter(named_as_itself).count();
    if written != read || !mailboxes.iter().all(|mailbox| is_address(mailbox.addr.trim())) {
        return Err(Ambiguous);
    }
    Ok(mailboxes.iter().map(|mailbox| Recipient(mailbox.addr.trim().to_lowercase_smolstr())).collect())
}

/// A `*` counts as a digit, so that patterns lose their punctuation too.
fn phone_number(text: &str) -> Option<Recipient> {
    let number: SmolStr = text.chars().filter(|c| !c.is_whitespace() && !".-()[]".contains(*c)).collect();
    let digits = number.trim_prefix('+');
    let long_enough = digits.len() >= if number.starts_with('+') { 1 } else { 3 };
    (long_enough && digits.bytes().all(|b| b.is_ascii_digit() || b == b'*')).then_some(Recipient(number))
}

/// Addresses and patterns with `*`, as a list or a `to` selector gives them.
#[derive(Clone, Debug, Default)]
pub struct RecipientSet {
    written: Patterns,
    folded: Patterns,
}

impl RecipientSet {
    pub fn insert(&mut self, entry: &str) -> Result<(), String> {
        let recipients = Recipient::parse(entry).map_err(|Ambiguous| {
            format!("`{entry}` is not a clear address; give each one as its own item")
        })?;
        if recipients.is_empty() {
            return Err("a recipient cannot be blank".to_owned());
        }
        for recipient in recipients {
            self.written.insert(&recipient.0);
            self.folded.insert(&recipient.folded());
        }
        Ok(())
    }

    /// Matches as loosenings do.
    pub fn covers(&self, recipient: &Recipient) -> bool {
        self.written.matches(&recipient.0)
    }

    /// Matches as tightenings do.
    pub fn catches(&self, recipient: &Recipient) -> bool {
        self.covers(recipient) || self.folded.matches(&recipient.folded())
    }

    /// The folded addresses and domains under which every match is found, if there is no other pattern.
    pub fn keys(&self) -> Option<impl Iterator<Item = &SmolStr>> {
        let Patterns { exact, domains, globs } = &self.folded;
        (globs.is_empty() && self.written.globs.is_empty()).then(|| exact.iter().chain(domains))
    }
}

#[derive(Clone, Debug, Default)]
struct Patterns {
    exact: HashSet<SmolStr>,
    domains: HashSet<SmolStr>,
    globs: Vec<SmolStr>,
}

impl Patterns {
    fn insert(&mut self, pattern: &str) {
        match pattern.strip_prefix("*@") {
            Some(domain) if !domain.contains('*') => _ = self.domains.insert(domain.into()),
            _ if pattern.contains('*') => self.globs.push(pattern.into()),
            _ => _ = self.exact.insert(pattern.into()),
        }
    }

    fn matches(&self, text: &str) -> bool {
        self.exact.contains(text)
            || text.split_once('@').is_some_and(|(_, domain)| self.domains.contains(domain))
            || self.globs.iter().any(|glob| glob_matches(glob, text).is_some())
    }
}

fn glob_matches(glob: &str, text: &str) -> Option<()> {
    let mut runs = glob.split('*');
    let mut rest = text.strip_prefix(runs.next()?)?.strip_suffix(runs.next_back()?)?;
    for run in runs {
        rest = rest.split_once(run)?.1;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_names_its_recipients_or_is_ambiguous() {
        let cases = [
            ("Lily <LILY@x.example>, bo@y.example", Some("lily@x.example|bo@y.example")),
            ("a@x.example; b@y.example;", Some("a@x.example|b@y.example")),
            ("\"Ng, Lily\" <lily@x.example>", Some("lily@x.example")),
            ("\"lily@x.example\" <bo@y.example>", Some("bo@y.example")),
            ("bo@y.example <bo@y.example>", Some("bo@y.example")),
            ("team: a@x.example, b@y.example;", Some("a@x.example|b@y.example")),
            ("Zoë <zoë@x.example>", Some("zoë@x.example")),
            ("+1 (555) 010-0199", Some("+15550100199")),
            ("+1 555 0100, +1 555 0101", Some("+15550100|+15550101")),
            ("Acme, Inc.", Some("Acme, Inc.")),
            ("@Lily", Some("@Lily")),
            (" ", Some("")),
            ("a@x.example b@y.example", None),
            ("a@x.example\nb@y.example", None),
            ("a@x.example <b@y.example>", None),
            ("a@x.example@y.example", None),
            ("Bo <bo@y.example", None),
        ];
        for (text, want) in cases {
            let names = |all: Vec<Recipient>| all.iter().map(Recipient::as_str).collect::<Vec<_>>().join("|");
            assert_eq!(Recipient::parse(text).ok().map(names).as_deref(), want, "{text:?}");
        }
    }

    #[test]
    fn tightenings_see_through_tags_and_loosenings_do_not() {
        let cases = [
            ("bo@x.example", "BO@x.example", true, true),
            ("bo@x.example", "bo+news@x.example", false, true),
            ("bo@x.example", "bo@x.example.", false, true),
            ("*@x.example", "bo@x.example", true, true),
            ("*@x.example", "bo@sub.x.example", false, false),
            ("*@*.x.example", "bo@sub.x.example", true, true),
            ("+44 20*", "+44 (20) 7946 0000", true, true),
            ("ab*ba", "aba", false, false),
        ];
        for (entry, text, covers, catches) in cases {
            let mut set = RecipientSet::default();
            set.insert(entry).unwrap();
            let recipient = &Recipient::parse(text).unwrap()[0];
            assert_eq!((set.covers(recipient), set.catches(recipient)), (covers, catches), "{entry} {text}");
        }
    }
}
