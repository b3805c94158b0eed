//! Codex's patches: which files one writes and deletes.

#[derive(Debug, Default, PartialEq)]
pub struct Patch<'a> {
    pub written: Vec<&'a str>,
    pub deleted: Vec<&'a str>,
}

/// Codex takes an indented heading too, so any line that could be one counts.
pub fn files(patch: &str) -> Patch<'_> {
    let (mut files, mut is_updating) = (Patch::default(), false);
    let headings = patch.lines().filter_map(|line| line.trim().strip_prefix("*** ")?.split_once(':'));
    for (heading, path) in headings.map(|(heading, path)| (heading, path.trim())) {
        if heading == "Move to" && is_updating {
            files.deleted.extend(files.written.pop());
        }
        match heading {
            "Add File" | "Update File" | "Move to" => files.written.push(path),
            "Delete File" => files.deleted.push(path),
            _ => continue,
        }
        is_updating = heading == "Update File";
    }
    files
}

/// The folder and the patch of a shell line that does nothing but apply one.
pub fn in_line(line: &str) -> Option<(&str, &str)> {
    let (first, rest) = line.trim_end().split_once('\n')?;
    let (folder, command) = match first.strip_prefix("cd ") {
        Some(rest) => rest.split_once(" && ")?,
        None => (".", first),
    };
    let quoted = command.strip_prefix("apply_patch <<")?.trim();
    let end = ['\'', '"'].into_iter().find_map(|mark| quoted.strip_circumfix(mark, mark))?;
    let patch = rest.strip_suffix(end)?.strip_suffix('\n')?;
    let is_plain = |word: &str| {
        !word.is_empty()
            && !word.starts_with('-')
            && word.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
    };
    (is_plain(folder) && is_plain(end) && !patch.lines().any(|line| line == end)).then_some((folder, patch))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_heading_counts() {
        let patch = "*** Begin Patch\r\n*** Add File: a b\r\n+*** Delete File: text\n  *** Delete File: c\n\
                     *** Update File: d\n*** Move to: e\n@@\n-x\n*** Update File: f\n*** End Patch";
        assert_eq!(files(patch), Patch { written: vec!["a b", "e", "f"], deleted: vec!["c", "d"] });
    }

    #[test]
    fn a_line_is_a_patch_only_if_it_runs_nothing_else() {
        let cases = [
            ("apply_patch <<'EOF'\nP\nEOF\n", Some((".", "P"))),
            ("cd src && apply_patch <<\"END\"\nP\nQ\nEND", Some(("src", "P\nQ"))),
            ("apply_patch <<EOF\n$(make)\nEOF", None),
            ("apply_patch <<'EOF'\nP\nEOF\nmake\nEOF", None),
            ("apply_patch <<'EOF' && make 'EOF'\nP\nEOF", None),
            ("cd $(make) && apply_patch <<'EOF'\nP\nEOF", None),
        ];
        for (line, want) in cases {
            assert_eq!(in_line(line), want, "{line}");
        }
    }
}
