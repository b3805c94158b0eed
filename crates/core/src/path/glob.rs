//! Wildcards: whether two sequences match when either may hold them.
//!
//! Nothing backtracks: the cost is the subject's length times the pattern's.

/// One component of a path or of a pattern.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Name<'a> {
    pub text: &'a str,
    /// Whether its `*`, `?` and `[…]` are wildcards.
    pub wild: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Char(char),
    /// What stands between `[` and `]`.
    Class(&'a str),
    One,
    Run,
}

impl<'a> Name<'a> {
    pub const ANY_DEPTH: Name<'static> = Name { text: "**", wild: true };

    pub fn literal(text: &'a str) -> Self {
        Name { text, wild: false }
    }

    pub fn glob(text: &'a str) -> Self {
        Name { text, wild: has_wildcard(text) }
    }

    pub fn is_any_depth(self) -> bool {
        self.wild && self.text == "**"
    }

    /// Whether some file could have both names, ignoring case. As in the shell, a wildcard in
    /// `subject` does not stand for a leading dot.
    pub fn overlaps(self, subject: Name) -> bool {
        let same = if self.text.is_ascii() && subject.text.is_ascii() {
            self.text.eq_ignore_ascii_case(subject.text)
        } else {
            self.text.chars().map(fold).eq(subject.text.chars().map(fold))
        };
        if same || !self.wild && !subject.wild {
            return same;
        }
        let hidden = self.text.starts_with('.') && !subject.text.starts_with('.');
        !hidden && self.aligns(subject, Token::is_run, Token::overlaps)
    }

    /// Whether every file that `subject` stands for has this name, in this case.
    pub fn contains(self, subject: Name) -> bool {
        !subject.is_any_depth()
            && (self.text == subject.text || self.wild && self.aligns(subject, |_| false, Token::contains))
    }

    fn aligns<'b>(
        self,
        subject: Name<'b>,
        is_run: fn(Token<'b>) -> bool,
        fits: fn(Token, Token) -> bool,
    ) -> bool {
        let pattern: Vec<Token> = self.tokens().collect();
        aligns(&pattern, Token::is_run, subject.tokens(), is_run, fits)
    }

    fn tokens(self) -> impl Iterator<Item = Token<'a>> {
        let mut rest = self.text;
        let mut may_close = true;
        std::iter::from_fn(move || {
            let c = rest.chars().next()?;
            rest = &rest[c.len_utf8()..];
            Some(match c {
                '*' if self.wild => Token::Run,
                '?' if self.wild => Token::One,
                '[' if self.wild && may_close => match class_len(rest) {
                    // Named classes nest their brackets; any run of characters includes what they mean.
                    Some(len) if rest[..len].contains("[:") => {
                        rest = rest.rsplit_once(']').map_or("", |(_, after)| after);
                        Token::Run
                    }
                    Some(len) => {
                        let class = &rest[..len];
                        rest = &rest[len + 1..];
                        Token::Class(class)
                    }
                    None => {
                        may_close = false;
                        Token::Char(c)
                    }
                },
                _ => Token::Char(c),
            })
        })
    }
}

impl Token<'_> {
    fn is_run(self) -> bool {
        self == Token::Run
    }

    fn overlaps(pattern: Token, subject: Token) -> bool {
        match (pattern, subject) {
            (Token::Char(a), Token::Char(b)) => fold(a) == fold(b),
            (Token::Class(class), Token::Char(c)) | (Token::Char(c), Token::Class(class)) => {
                in_class(class, fold(c)) || in_class(class, c.to_ascii_uppercase()) || in_class(class, c)
            }
            _ => true,
        }
    }

    fn contains(pattern: Token, subject: Token) -> bool {
        match (pattern, subject) {
            (Token::Class(class), Token::Char(c)) => in_class(class, c),
            (Token::One, _) => !subject.is_run(),
            _ => pattern == subject,
        }
    }
}

pub(crate) fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?']) || text.split_once('[').is_some_and(|(_, rest)| class_len(rest).is_some())
}

/// Whether `subject` can be laid along `pattern`, where a run on one side takes any number of the
/// other side's items.
pub(super) fn aligns<P: Copy, S: Copy>(
    pattern: &[P],
    is_pattern_run: impl Fn(P) -> bool,
    subject: impl Iterator<Item = S>,
    is_subject_run: impl Fn(S) -> bool,
    fits: impl Fn(P, S) -> bool,
) -> bool {
    // `reached[n]`: the subject so far can end after the pattern's first `n` items.
    let mut reached = vec![true; pattern.len() + 1];
    for (n, &item) in pattern.iter().enumerate() {
        reached[n + 1] = reached[n] && is_pattern_run(item);
    }
    for next in subject {
        let Some(first) = reached.iter().position(|&reached| reached) else { return false };
        if is_subject_run(next) {
            reached[first..].fill(true);
            continue;
        }
        let mut before = std::mem::replace(&mut reached[0], false);
        for (n, &item) in pattern.iter().enumerate() {
            let now =
                if is_pattern_run(item) { reached[n] || reached[n + 1] } else { before && fits(item, next) };
            before = std::mem::replace(&mut reached[n + 1], now);
        }
    }
    reached[pattern.len()]
}

fn fold(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// The distance to the `]` that ends a class. Its first member may itself be a `]`.
fn class_len(text: &str) -> Option<usize> {
    let skipped = if text.starts_with(['!', '^']) { 2 } else { 1 };
    text.bytes().skip(skipped).position(|byte| byte == b']').map(|at| at + skipped)
}

fn in_class(class: &str, c: char) -> bool {
    let negated = class.strip_prefix(['!', '^']);
    let mut members = negated.unwrap_or(class).chars();
    while let Some(low) = members.next() {
        let is_range = members.as_str().strip_prefix('-').is_some_and(|rest| !rest.is_empty());
        let high = if is_range { members.nth(1).unwrap_or(low) } else { low };
        if (low..=high).contains(&c) {
            return negated.is_none();
        }
    }
    negated.is_some()
}
