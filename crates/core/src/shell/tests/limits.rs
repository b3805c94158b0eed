//! Lines made to hurt: deep, long and random ones.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{CommandPattern, Kind, TooManyParts, line, pieces, place, split};

/// Text that opens and closes one level of nesting.
const NESTS: [(&str, &str); 21] = [
    ("( ", " )"),
    ("(", ")"),
    ("{ ", "; }"),
    ("echo $(", ")"),
    ("echo \"$(", ")\""),
    ("cat <(", ")"),
    ("echo ${x:-", "}"),
    ("echo $((", "))"),
    ("x=($(", "))"),
    ("if ls; then ", "; fi"),
    ("while ! ls | ls && ls; do ", " & done >a"),
    ("for x in y; do cd ..; ", "; done"),
    ("case x in x) ", "; esac"),
    ("f() { ", "; }; f; cd x"),
    ("[[ $(", ") ]]"),
    ("sudo ", ""),
    ("eval ", ""),
    ("find -exec ", ""),
    ("sh <<A\n", "\nA"),
    ("{a,", "}"),
    ("a[", "]"),
];

fn is_unreadable(text: &str) -> bool {
    split(text, &place(), usize::MAX)
        .unwrap()
        .pieces
        .iter()
        .any(|piece| matches!(piece.kind, Kind::Unreadable(_)))
}

fn on_a_small_stack(test: fn()) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn deep_nesting_is_unreadable_on_a_small_stack() {
    on_a_small_stack(|| {
        for (open, close) in NESTS {
            for depth in [4, 31, 33] {
                let nest = format!("{}ls{}", open.repeat(depth), close.repeat(depth));
                is_unreadable(&format!("{}{nest}", "eval ".repeat(25)));
                is_unreadable(&nest[..nest.len() - 1]);
                is_unreadable(&nest);
            }
            let nest = format!("{}ls{}", open.repeat(2_000), close.repeat(2_000));
            // Parentheses with nothing between them are arithmetic, which is not parsed.
            assert!(is_unreadable(&nest) || open == "(", "{open}");
        }
    });
}

#[test]
fn commands_around_a_deep_nest_are_still_found() {
    let found = pieces(&format!("rm a; echo {}ls{}; rm b", "$(".repeat(100), ")".repeat(100)));
    for want in ["delete:rm:./a", "delete:rm:./b", "unreadable"] {
        assert!(found.iter().any(|piece| piece == want), "{want}");
    }
}

#[test]
fn long_lines_are_read_in_full() {
    on_a_small_stack(|| {
        for joint in [" | ", " && ", " || ", "; ", "\n", " & "] {
            assert_eq!(line(&vec!["ls"; 10_000].join(joint)).pieces.len(), 10_000, "{joint:?}");
        }
        assert_eq!(pieces(&format!("[[ {} ]]", vec!["a"; 20_000].join(" && "))), ["read:[["]);
        assert_eq!(pieces(&format!("cat <<EOF\n{}EOF", "some text\n".repeat(100_000))), ["read:cat"]);
        assert_eq!(line(&format!("rm{}", " a".repeat(10_000))).pieces.len(), 10_000);
        assert_eq!(split(&format!("rm{}", " a".repeat(10_001)), &place(), 10_000).err(), Some(TooManyParts));
    });
}

#[test]
fn a_line_that_multiplies_its_work_is_cut_off() {
    let calls: String = (1..40).map(|n| format!("f{n}() {{ cd x; f{0}; f{0}; }}; ", n - 1)).collect();
    assert!(is_unreadable(&calls));
    assert!(is_unreadable(&format!("echo {}", "{a,b}".repeat(100))));
    assert!(is_unreadable(&format!("echo{}", " {1..9999}".repeat(1_000))));
    assert!(is_unreadable(&format!("find{} -exec cat{} +", " a".repeat(2_000), " {}".repeat(2_000))));
}

#[test]
fn random_lines_never_panic_and_a_list_loses_nothing() {
    const BITS: &str = "ls|rm|a|cat|sh -c|eval|xargs|find . -exec|sudo|env -S|git|push|sed|s/a/b/|cp|-i|-rf|--x=|é|X=|\
        {}|\\;|~|*|[|]|..|/|$x|$|${|$(|$((|$'|(|)|))|{|}|,|'|\"|`|\\|\n|;|;;|&|&&|<|>|<<|<<<|<(|2>&1|#|!|[[|]]|\
        if|then|fi|for|in|do|done|case|esac|time|f()|$(rm a)|'rm a'|`ls`|(ls)|{ ls; }|{1..3}|C:\\|.env";
    let bits: Vec<&str> = BITS.split('|').chain(["|", "||"]).collect();
    let mut random = StdRng::seed_from_u64(3);
    let mut text = || {
        let mut text = String::new();
        for _ in 0..random.random_range(1..8) {
            text.extend([*bits.choose(&mut random).unwrap(), if random.random_bool(0.7) { " " } else { "" }]);
        }
        text
    };
    let mut compared = 0;
    for _ in 0..10_000 {
        let (a, b) = (text(), text());
        let both = format!("{a}; {b}");
        for command in line(&both).commands {
            command.touches_secret(&place(), &[]);
            let pattern = CommandPattern::parse(&a);
            assert!(
                !pattern.is_ok_and(|pattern| pattern.covers(&command) && !pattern.catches(&command)),
                "{both:?}"
            );
        }
        // A comment or a last backslash takes the `;` for its own.
        if a.contains('#') || a.ends_with('\\') || is_unreadable(&a) || is_unreadable(&b) {
            continue;
        }
        let mut found = pieces(&both);
        for piece in pieces(&a).into_iter().chain(pieces(&b)) {
            let at = found.iter().position(|other| *other == piece);
            found.swap_remove(at.unwrap_or_else(|| panic!("{both:?} lacks {piece}")));
            compared += 1;
        }
    }
    assert!(compared > 1_000, "only {compared} pieces were compared");
}
