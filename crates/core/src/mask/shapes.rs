//! Credentials known by their own shape, or by their place in a URL or a program's flags.

use std::ops::Range;

use super::quoting::{is_inert, is_quote, is_space};
use super::text::Scan;

/// A token: its prefix, then at least so many letters, digits and `extra` bytes.
pub struct Shape {
    pub prefix: &'static str,
    body_min: usize,
    extra: &'static [u8],
}

const fn shape(prefix: &'static str, body_min: usize, extra: &'static [u8]) -> Shape {
    Shape { prefix, body_min, extra }
}

#[rustfmt::skip]
pub const SHAPES: &[Shape] = &[
    // AWS
    shape("AKIA", 16, b""), shape("ASIA", 16, b""),
    // GitHub
    shape("ghp_", 20, b""), shape("gho_", 20, b""), shape("ghu_", 20, b""), shape("ghs_", 20, b""),
    shape("ghr_", 20, b""), shape("github_pat_", 20, b"_"),
    // GitLab
    shape("glpat-", 20, b"_-."), shape("glrt-", 20, b"_-."), shape("gldt-", 20, b"_-"), shape("glptt-", 20, b"_-"),
    // Slack
    shape("xoxb-", 10, b"-"), shape("xoxp-", 10, b"-"), shape("xoxa-", 10, b"-"), shape("xoxc-", 10, b"-"),
    shape("xoxe-", 10, b"-"), shape("xoxr-", 10, b"-"), shape("xoxs-", 10, b"-"), shape("xapp-", 20, b"-"),
    // Stripe, and webhook secrets
    shape("sk_live_", 10, b""), shape("sk_test_", 10, b""), shape("rk_live_", 10, b""), shape("rk_test_", 10, b""),
    shape("whsec_", 16, b"+/="),
    // OpenAI and Anthropic
    shape("sk-", 20, b"_-"), shape("sk-proj-", 16, b"_-"), shape("sk-ant-", 16, b"_-"),
    // Google
    shape("AIza", 30, b"_-"), shape("ya29.", 20, b"_-."), shape("GOCSPX-", 20, b"_-"),
    // npm, PyPI, Hugging Face, a JWT, and Sayso's own keys
    shape("npm_", 30, b""), shape("pypi-", 40, b"_-"), shape("hf_", 30, b""), shape("eyJ", 16, b"_-."),
    shape("sayso_", 30, b"_"),
];

/// A program that takes a password after a flag whose name does not say so.
pub struct Program {
    pub name: &'static str,
    flags: &'static [&'static str],
    takes: Takes,
}

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    /// `-u ann:X`
    UserAndPassword,
    /// `-pX` alone: after `-p` and a blank comes the database.
    Attached,
    /// `-p X` or `-pX`, once: a later `-p` belongs to another program.
    Password,
}

pub const PROGRAMS: &[Program] = &[
    Program { name: "curl", flags: &["--user", "--proxy-user", "-u", "-U"], takes: Takes::UserAndPassword },
    Program { name: "mysql", flags: &["-p"], takes: Takes::Attached },
    Program { name: "mariadb", flags: &["-p"], takes: Takes::Attached },
    Program { name: "sshpass", flags: &["-p"], takes: Takes::Password },
    Program { name: "mongosh", flags: &["-p"], takes: Takes::Password },
    Program { name: "redis-cli", flags: &["-a"], takes: Takes::Password },
    Program { name: "docker login", flags: &["-p"], takes: Takes::Password },
    Program { name: "az login", flags: &["-p"], takes: Takes::Password },
];

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// Unlike words and the names that are made of them.
fn looks_random(text: &str) -> bool {
    text.bytes().skip(1).any(|byte| byte.is_ascii_uppercase())
        || text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word.len() >= 16)
}

impl Scan<'_> {
    /// Whether a word starts here, perhaps after an escape such as `\n` or `%20`, and is no variable's name.
    fn starts_word(&self, at: usize) -> bool {
        match self.text.as_bytes()[..at] {
            [.., b'$'] | [.., b'$', b'{'] => false,
            [.., b'\\', _] | [.., b'%', _, _] | [] => true,
            [.., byte] => !byte.is_ascii_alphanumeric(),
        }
    }

    pub fn shape(&mut self, at: usize, shape: &Shape) -> usize {
        if !self.text[at..].starts_with(shape.prefix) || !self.starts_word(at) {
            return at;
        }
        let start = at + shape.prefix.len();
        let end = self.run(start, |byte| byte.is_ascii_alphanumeric() || shape.extra.contains(&byte));
        let body = self.text[start..end].trim_end_matches('.');
        let fits = match shape.prefix {
            "eyJ" => body.matches('.').count() >= 2,
            "sk-" | "pypi-" => looks_random(body),
            _ => true,
        };
        if fits && body.len() >= shape.body_min {
            self.hide(at..start + body.len());
        }
        end
    }

    /// A bot's token, after its id and a colon.
    pub fn telegram(&mut self, start: usize) -> usize {
        let digits = start - 1 - self.run_back(start - 1, |byte| byte.is_ascii_digit());
        if (6..=11).contains(&digits) {
            let end = self.run(start, |byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
            if (30..=48).contains(&(end - start)) && looks_random(&self.text[start..end]) {
                self.hide(start..end);
            }
        }
        start
    }

    /// What follows `Bearer` or `Basic`, unless it is a word of a sentence.
    pub fn scheme(&mut self, word: Range<usize>) -> usize {
        let start = self.run(word.end, is_space);
        let padding = self.run(start, |byte| byte.is_ascii_alphanumeric() || b"+/._-~%:".contains(&byte));
        let end = self.run(padding, |byte| byte == b'=');
        let token = self.text[start..end].trim_end_matches(['.', ':']);
        let fits = match word.len() == "basic ".len() {
            true => token.len().is_multiple_of(4) && token.bytes().all(is_base64) && looks_random(token),
            false => looks_random(token) || token.len() >= 16 || token.contains(|c: char| c.is_ascii_digit()),
        };
        if fits && token.len() >= 8 && self.starts_word(word.start) && self.may_be_credential(start) {
            self.hide(start..start + token.len());
        }
        start
    }

    /// The password of `://ann:X@host`, or a long user name alone.
    pub fn user_info(&mut self, start: usize) -> usize {
        let end = self.run(start, |byte| byte > b' ' && byte != b'/' && !is_quote(byte));
        let Some((info, _)) = self.text[start..end].rsplit_once('@') else { return start };
        let (user, password) = info.split_once(':').unwrap_or((info, ""));
        // In `://host:443?to=@x` the host comes first, and the `@` is no part of it.
        let ends_host = ['?', '#', '\\'];
        if user.contains(ends_host)
            || password.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(ends_host)
        {
            return start;
        }
        let info_end = start + info.len();
        if user.len() >= 20 && user.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            self.hide(start..start + user.len());
        }
        let from = info_end - password.len();
        if self.sure_quote(start).is_some() {
            self.literal(from..info_end);
        } else if !user.contains([';', '|', '&', '<', '>', '(', '`']) {
            self.hide(from..self.inert_end(from..info_end));
        }
        start
    }

    /// The lines of a private key. One that could be a command stays.
    pub fn pem(&mut self, label: usize) -> usize {
        let label_end = self.run(label, |byte| byte.is_ascii_alphanumeric() || byte == b' ');
        if !self.text[label..label_end].contains("PRIVATE KEY") {
            return label;
        }
        let mut at = self.run(label_end, |byte| byte == b'-');
        let end = self.text[at..].find("-----").map_or(self.text.len(), |length| at + length);
        let only_breaks = |gap: &str| gap.split("\\n").all(|rest| matches!(rest.trim_ascii(), "" | "\\r"));
        let mut block = at..at;
        while at < end {
            if !is_base64(self.byte(at)) {
                at += if matches!(self.text.as_bytes()[at..], [b'\\', b'n' | b'r', ..]) { 2 } else { 1 };
                continue;
            }
            let line = at..self.run(at, is_base64);
            let text = &self.text[line.clone()];
            at = line.end;
            let near_end = end < self.text.len() && end - at <= 64;
            let last = || near_end && text.len() >= 4 && only_breaks(&self.text[at..end]);
            let encoded =
                looks_random(text) && text.matches('/').count() * 4 <= text.len() || text.ends_with('=');
            let whole = self.byte_before(line.start) != b'$' && !text.trim_end_matches('=').contains('=');
            if encoded && whole && (text.len() >= 16 || last()) && !(self.keep)(text) {
                if block.is_empty() || !only_breaks(&self.text[block.end..line.start]) {
                    self.hide(block);
                    block = line.clone();
                }
                block.end = line.end;
            }
        }
        self.hide(block);
        end
    }

    /// Reads the program's words up to the end of its command.
    pub fn program(&mut self, name: usize, program: &Program) -> usize {
        let mut at =
            self.run(name + program.name.len(), |byte| byte.is_ascii_lowercase() || b"-.".contains(&byte));
        if !self.starts_word(name) || !is_space(self.byte(at)) {
            return at;
        }
        let mut quote = None;
        while at < self.text.len() {
            match (self.byte(at), quote) {
                (b'\\', _) => at += if self.byte(at + 1) == b'\r' { 2 } else { 1 },
                (b';' | b'|' | b'&' | b'\n', None) => break,
                (byte, None) if is_quote(byte) => quote = Some(byte),
                (byte, Some(open)) if byte == open => quote = None,
                (b'-', _) if self.byte_before(at) <= b' ' => {
                    let found = self.flag(at, program);
                    if found && program.takes == Takes::Password {
                        break;
                    }
                }
                _ => {}
            }
            at += 1;
        }
        at
    }

    /// Whether the word here is one of the program's password flags.
    fn flag(&mut self, at: usize, program: &Program) -> bool {
        let word = &self.text[at..self.run(at, is_inert)];
        let bundled = word.len() <= 6 && !word.starts_with("--") && word.ends_with('u');
        let flag = program.flags.iter().copied().find(|flag| word.starts_with(flag));
        let Some(flag) = flag.or((bundled && program.takes == Takes::UserAndPassword).then_some(word)) else {
            return false;
        };
        let end = at + flag.len();
        let start = match (flag.starts_with("--"), self.byte(end)) {
            (true, b'=') => end + 1,
            (true, byte) if !is_space(byte) => return false,
            _ if program.takes == Takes::Attached => end,
            _ => self.run(end, is_space),
        };
        if program.takes == Takes::UserAndPassword {
            self.user_and_password(start);
        } else if !is_other_flag(word) && (start == end || self.byte(start) != b'-') {
            self.value(start);
        }
        true
    }

    fn user_and_password(&mut self, start: usize) {
        let quoted = is_quote(self.byte(start));
        let user = start + usize::from(quoted);
        let colon = self.run(user, |byte| byte != b':' && (is_inert(byte) || matches!(byte, b'$' | b'\\')));
        if self.byte(colon) != b':' {
            return;
        }
        match quoted && self.sure_quote(user) == Some(self.byte(start)) {
            true => self.quoted(colon + 1),
            false => self.value(colon + 1),
        };
    }
}

/// Near a directory or container named `mysql`, these belong to `find` and `docker`.
fn is_other_flag(word: &str) -> bool {
    let is_port = |text: &str| text.parse::<u16>().is_ok();
    matches!(word, "-print" | "-print0" | "-prune" | "-path" | "-perm")
        || word[2..].split_once(':').is_some_and(|(outer, inner)| is_port(outer) && is_port(inner))
}
