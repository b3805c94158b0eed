//! Writes a program and its arguments as the line that `shell.run` takes.

/// One word as Bash reads it back, quoted only if it has to be.
pub fn shell_word(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"%+,-./:=@_".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) { word.into() } else { shell_quoted(word) }
}

/// The Bash line that runs exactly this program with these arguments.
pub fn shell_line(program: &str, arguments: &[String]) -> String {
    const KEYWORDS: &str =
        "case coproc do done elif else esac fi for function if in select then time until while";
    let is_syntax = program.contains('=') || KEYWORDS.split(' ').any(|keyword| keyword == program);
    let program = if is_syntax { shell_quoted(program) } else { shell_word(program) };
    [program].into_iter().chain(arguments.iter().map(|word| shell_word(word))).collect::<Vec<_>>().join(" ")
}

fn shell_quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_never_read_as_syntax() {
        for (program, want) in [("ls", "ls"), ("A=1", "'A=1'"), ("time", "'time'"), ("!", "'!'")] {
            assert_eq!(shell_line(program, &[]), want);
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_shell_reads_the_words_back() {
        let words = ["%s|", "", "a b", "it's", "$(id)", "*", "~", "x;y", "\n", "{a,b}", "#", "\\", "é"]
            .map(String::from);
        let ran =
            std::process::Command::new("sh").args(["-c", &shell_line("printf", &words)]).output().unwrap();
        assert_eq!(String::from_utf8(ran.stdout).unwrap(), words[1..].join("|") + "|");
    }
}
