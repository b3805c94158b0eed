//! Lays out JSON text without parsing its numbers, so that no digit is lost.

/// JSON text on one line.
pub fn compact(json: &str) -> String {
    tokens(json).collect()
}

/// JSON text as indented lines. An escape that hides a plain character is resolved.
pub fn indented(json: &str) -> Vec<String> {
    let (mut lines, mut line, mut depth) = (Vec::new(), String::new(), 0usize);
    let mut previous = "";
    for token in tokens(json) {
        let (opened, closes) = (matches!(previous, "{" | "["), matches!(token, "}" | "]"));
        depth = (depth + usize::from(opened)).saturating_sub(usize::from(closes));
        if previous == "," || opened != closes {
            lines.push(std::mem::replace(&mut line, "  ".repeat(depth)));
        } else if previous == ":" {
            line.push(' ');
        }
        let plain = serde_json::from_str::<String>(token).and_then(|text| serde_json::to_string(&text));
        line.push_str(plain.as_deref().unwrap_or(token));
        previous = token;
    }
    lines.extend((!line.is_empty()).then_some(line));
    lines
}

/// The strings, scalars and punctuation of JSON text, each as it was written.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    const PUNCTUATION: &[u8] = b"{}[],:";
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let mut bytes = rest.bytes();
        let length = match bytes.next()? {
            b'"' => {
                let mut escaped = false;
                let closes = |byte| {
                    let closes = byte == b'"' && !escaped;
                    escaped = byte == b'\\' && !escaped;
                    closes
                };
                bytes.position(closes).map(|at| at + 2)
            }
            byte if PUNCTUATION.contains(&byte) => Some(1),
            _ => bytes
                .position(|byte| PUNCTUATION.contains(&byte) || byte.is_ascii_whitespace())
                .map(|at| at + 1),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        Some(token)
    })
}
