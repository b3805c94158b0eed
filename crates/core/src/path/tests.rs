//! Paths and their patterns, case by case.

use super::Match::{Maybe, No, Yes};
use super::*;

fn place() -> Place {
    Place::new(Some("/srv/app"), Some("/home/mel"))
}

#[test]
fn paths_are_made_absolute_and_folded() {
    let windows = Place::new(Some(r"c:\work\app"), Some(r"C:\Users\mel"));
    let cases = [
        (place(), "a/./b//../c/", "/srv/app/a/c"),
        (place(), "../../../..", "/"),
        (place(), "//srv/x", "/srv/x"),
        (place(), "~", "/home/mel"),
        (place(), "${HOME}/a", "/home/mel/a"),
        (place(), "$HOMEWORK/a", "$HOMEWORK/a"),
        (place(), "~$draft.docx", "/srv/app/~$draft.docx"),
        (place(), r"a\b", r"/srv/app/a\b"),
        (place(), r"d:\HR\..\..\Pay.CSV", "D:/Pay.CSV"),
        (place(), r"\\?\c:\a", "C:/a"),
        (place(), r"\\nas\share\..\a", "//nas/share/a"),
        (place(), "src/*/../a", "/srv/app/src/a"),
        (windows.clone(), r"..\b/c", "C:/work/b/c"),
        (windows.clone(), r"\tmp\a. ", "C:/tmp/a"),
        (windows, r"~\a", "C:/Users/mel/a"),
        (Place::default(), "a/../../b", "./../b"),
        (Place::new(Some("~/app"), Some("/home/mel")), "a", "/home/mel/app/a"),
    ];
    for (place, text, want) in cases {
        assert_eq!(Path::resolve(text, &place).to_string(), want, "{text}");
    }
}

#[test]
fn only_a_certain_path_is_within_a_folder() {
    let folder = Path::resolve("/srv/app/", &place());
    let inside = ". a *.o src/**/a .* routes/$id.tsx app/[id]/page.tsx ../app/a";
    let outside = ".. ../app2 /srv/App/a /srv/app*/a $DIR/a a/$DIR a/${x} ~bo/a **/../a .*/a %TEMP%/a";
    for (paths, want) in [(inside, true), (outside, false)] {
        for text in paths.split(' ') {
            assert_eq!(Path::resolve(text, &place()).is_within(&folder), want, "{text}");
        }
    }
    let resolve = |text| Path::resolve(text, &Place::default());
    assert!(!resolve("a").is_within(&resolve(".")));
    assert!(resolve("/a").is_within(&resolve("/")));
    assert!(resolve(r"c:\app\a").is_within(&resolve("C:/app")));
    assert!(Place::new(Some("app"), None).cwd().is_some_and(|cwd| !cwd.is_within(&resolve("/"))));
}

#[test]
fn a_path_knows_its_folder_and_name_only_when_certain() {
    let cases = [
        ("a/b.txt", Some("/srv/app/a"), Some("b.txt")),
        ("/a", Some("/"), Some("a")),
        (r"c:\a", Some("C:/"), Some("a")),
        ("/", None, None),
        ("*.log", Some("/srv/app"), None),
        ("*/a.log", None, Some("a.log")),
        ("**", None, None),
        ("$DIR/a.db", None, Some("a.db")),
        ("a/$FILE", None, None),
    ];
    for (text, folder, name) in cases {
        let path = Path::resolve(text, &place());
        assert_eq!((path.grant_folder().as_deref(), path.file_name()), (folder, name), "{text}");
        assert_eq!(rmp_serde::from_slice::<Path>(&rmp_serde::to_vec(&path).unwrap()).unwrap(), path);
    }
    assert_eq!(Path::resolve("../Data/É.db", &place()).folded(), "/srv/data/é.db");
}

#[test]
fn patterns_tighten_where_they_might_match_and_loosen_where_they_must() {
    let cases = [
        ("/srv/hr/**", "/srv/hr", Yes, true),
        ("/srv/hr/**", "../hr/a/b", Yes, true),
        ("/srv/hr/", "../hr/a/b", Yes, true),
        ("/srv/hr/**", "../HR/a", Yes, false),
        ("/srv/hr/**", "/srv/hr-public/a", No, false),
        ("/srv/hr/**", "/srv", No, false),
        ("/srv/hr/**", "/srv/hr/*.csv", Yes, true),
        ("/srv/hr/**", "/srv/h?/a", Maybe, false),
        ("/srv/hr/**", "/srv/[a-h]r/a", Maybe, false),
        ("/srv/hr/**", "/srv/[!h]x/a", No, false),
        ("/srv/hr/**", "/srv/[[:alpha:]]r/a", Maybe, false),
        ("/srv/hr/**", "/**/a", Maybe, false),
        ("/srv/hr/**", "*", No, false),
        ("/srv/hr/**", "$DIR/a", Maybe, false),
        ("/srv/*", "/srv/a/b", No, false),
        ("/srv/*", "/srv/.a", Yes, true),
        ("/srv/*", "/srv/**", Yes, false),
        ("/srv/**.csv", "/srv/a/b.csv", Yes, true),
        ("*.csv", "a/b.csv", Yes, true),
        ("*.csv", "*.txt", No, false),
        ("*.csv", "pay*", Maybe, false),
        (".hidden", "*", No, false),
        ("docs/*.md", "/x/docs/a.md", Yes, true),
        ("app/[id]/*", "app/[id]/a", Yes, true),
        ("/srv/Ärzte/**", "/srv/ärzte/a", Yes, false),
        ("~/private/**", "/home/mel/private/a", Yes, true),
        ("$HOME/private/**", "/home/bo/private/a", No, false),
        ("D:/hr/pay.csv", r"d:\HR\Pay.CSV", Yes, false),
        (r"d:\hr\*", "D:/hr/a", Yes, true),
        ("//nas/hr/**", r"\\NAS\hr\a", Yes, false),
    ];
    for (pattern, text, catches, covers) in cases {
        let (parsed, path) = (PathPattern::parse(pattern).unwrap(), Path::resolve(text, &place()));
        let got = (parsed.catches(&path, &place()), parsed.covers(&path, &place()));
        assert_eq!(got, (catches, covers), "{pattern} {text}");
    }
}

#[test]
fn a_missing_cwd_or_home_hides_nothing_and_loosens_nothing() {
    let place = Place::default();
    let cases = [
        ("~/private/**", "~/private/a", Yes),
        ("~/private/**", "/home/mel/private/a", Maybe),
        ("~/private/**", "/srv/app/a", No),
        ("/home/mel/private/**", "~/private/a", Maybe),
        ("/srv/hr/pay.csv", "../hr/pay.csv", Maybe),
        ("/srv/hr/pay.csv", "notes.md", No),
        ("*.csv", "pay.csv", Yes),
    ];
    for (pattern, text, want) in cases {
        let (parsed, path) = (PathPattern::parse(pattern).unwrap(), Path::resolve(text, &place));
        assert_eq!(
            (parsed.catches(&path, &place), parsed.covers(&path, &place)),
            (want, false),
            "{pattern} {text}"
        );
    }
}

#[test]
fn a_pattern_that_would_never_match_is_refused() {
    let cases = [
        (" ", "names nothing"),
        ("$DIR/**", "has a variable"),
        ("*.{pem,key}", "its own item"),
        ("../hr/**", "climbs out"),
        ("~bo/**", "somebody's home"),
        ("/a**b", "inside a name"),
    ];
    for (text, want) in cases {
        assert!(PathPattern::parse(text).unwrap_err().contains(want), "{text}");
    }
}
