//! Whether a `sed` or `awk` script does no more than turn its input into its output.

pub(super) fn sed_only_prints(script: &str) -> bool {
    sed_commands(script).is_some()
}

/// Words and signs stand for what they could mean, wherever they are.
pub(super) fn awk_only_prints(script: &str) -> bool {
    let from_print = script.find("print").map_or("", |at| &script[at..]);
    !["system", "getline", "ARGV", "ENVIRON", "SYMTAB", "@", "\\\n"].iter().any(|word| script.contains(word))
        && !from_print.replace("||", "").contains(['>', '|'])
}

/// Gives up at any command or flag that opens a file or runs something.
fn sed_commands(mut rest: &str) -> Option<()> {
    loop {
        rest = rest.trim_start_matches(|c: char| {
            c.is_ascii_whitespace() || c.is_ascii_digit() || ";{}!,$~+".contains(c)
        });
        let Some(command) = take(&mut rest) else { return Some(()) };
        match command {
            '/' | '\\' => {
                let delimiter = if command == '/' { command } else { take(&mut rest)? };
                skip_to(delimiter, true, &mut rest)?;
                rest = rest.trim_start_matches(['I', 'M']);
            }
            's' | 'y' => {
                let delimiter = take(&mut rest)?;
                skip_to(delimiter, command == 's', &mut rest)?;
                skip_to(delimiter, false, &mut rest)?;
                rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || "gpiImM \t".contains(c));
                (rest.is_empty() || rest.starts_with([';', '\n', '}', '#'])).then_some(())?;
            }
            'a' | 'i' | 'c' => _ = skip_to('\n', false, &mut rest),
            '#' => rest = rest.split_once('\n').map_or("", |(_, rest)| rest),
            ':' | 'b' | 't' | 'T' => {
                let label = rest.trim_start_matches([' ', '\t']);
                rest = label.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
                (rest.is_empty() || rest.starts_with([';', '\n', '}'])).then_some(())?;
            }
            _ => "pPdDqQnNgGhHxlzF=".contains(command).then_some(())?,
        }
    }
}

fn take(rest: &mut &str) -> Option<char> {
    let c = rest.chars().next()?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

fn skip_to(delimiter: char, is_regex: bool, rest: &mut &str) -> Option<()> {
    loop {
        match take(rest)? {
            c if c == delimiter => return Some(()),
            '\\' => _ = take(rest),
            '[' if is_regex => skip_class(rest)?,
            _ => {}
        }
    }
}

fn skip_class(rest: &mut &str) -> Option<()> {
    *rest = rest.trim_prefix('^');
    *rest = rest.trim_prefix(']');
    loop {
        match take(rest)? {
            ']' => return Some(()),
            '[' if rest.starts_with(':') => *rest = rest.split_once(":]")?.1,
            '[' if rest.starts_with(['.', '=']) => return None,
            _ => {}
        }
    }
}
