//! What is masked, what never is, and what holds for any text. Every token here is made up.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::*;

fn masked(text: &str) -> String {
    let once = mask_text(text, &|_| false).into_owned();
    assert_eq!(mask_text(&once, &|_| false), once, "masking twice changed {text:?}");
    once
}

fn fake(length: usize) -> String {
    "FAKE0".chars().cycle().take(length).collect()
}

/// Checks texts in which `«…»` marks what is to be masked.
fn check(cases: &[&str]) {
    let wrong = cases.iter().filter_map(|case| {
        let want: String =
            case.split(['«', '»']).enumerate().map(|(i, s)| if i % 2 == 1 { MASK } else { s }).collect();
        let got = masked(&case.replace(['«', '»'], ""));
        (got != want).then(|| format!("want {want}\n got {got}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn every_token_shape_is_masked_wherever_it_stands() {
    let prefixes = [
        "AKIA",
        "ghp_",
        "github_pat_",
        "glpat-",
        "xoxb-",
        "sk_live_",
        "whsec_",
        "sk-",
        "sk-proj-",
        "sk-ant-api03-",
        "AIza",
        "ya29.",
        "npm_",
        "pypi-",
        "sayso_",
        "sayso_k1_",
        "eyJhbGc.eyJzdWI.",
    ];
    for prefix in prefixes {
        let token = format!("«{prefix}{}»", fake(40));
        check(&[
            &token,
            &format!("é{token}é, a\\n{token}. x%20{token};rm a"),
            &format!("https://{token}@example.com"),
        ]);
    }
    check(&[&format!("https://api.example.com/bot123456789:«{}»/getMe", fake(35))]);
}

#[test]
fn named_values_are_masked() {
    check(&[
        "curl -u ann:«FAKE-PASSWORD» https://api.example.com",
        "curl -H 'A: b; c' \\\n -su 'ann@example.com:«FAKE pw»' --user=bo:«FAKE» -ucy:«FAKE» example.com",
        "curl -u \"$USER:«FAKE»\" example.com; docker run -u 1000:1000 img",
        "tool --password «FAKE» --token=«FAKE» --api-key '«FAKE two words»' -token «FAKE» run",
        "FOO_SECRET=«FAKE» PGPASSWORD=\"«FAKE»\" DB_PASS=«FAKÉ» psql",
        "password: «FAKE»\nuser: ann\nAPI key: «FAKE»\naws_secret_access_key = «FAKE/x+y»",
        "mysql -u root -p«FAKE» shop; mysqldump -p'«FAKE»' shop; mysql -p shop; mkdir -pv a",
        "sshpass -p «FAKE» ssh -p 22 host; redis-cli -a «FAKE» ping",
        "curl -H 'Authorization: Bearer «FAKE»' -H \"X-Api-Key:«FAKE»\" example.com",
        "curl -H 'Authorization: «Splunk» «FAKE0FAKE0FAKE0FAKE0»' example.com",
        "send Bearer «FAKE0FAKE0» or Basic «RkFLRTpGQUtF».",
        "curl -H 'Cookie: «a=FAKE»; b=«FAKE»' example.com",
        "Cookie: «a=FAKE»; b=«FAKE»",
        "postgres://ann:«FAKE@p#w»@db.example.com:5432/shop redis://:«FAKE»@cache",
        "https://x-access-token:«FAKE»@example.com/a.git",
        "https://example.com/?access_token=«FAKE»&page=2&sig=«FAKE0FAKE0FAKE0FAKE0»&key=A-1",
        "Server=db;Password=«FAKE»;Database=shop",
        "PASSWORD='«FAKE»&«pw»$$«x»' run",
        r#"curl -d '{"password": "«FAKE pw»", "user": "ann"}' example.com"#,
        r#"curl -d "{\"client_secret\":\"«FAKE»\"}" example.com"#,
        r#"{"a":[{"value":"«FAKE»","name":"Authorization"}],"credentials":{"b":["«FAKE»","«FAKE»"]}}"#,
        "- name: DB_PASSWORD\n  value: «FAKE»",
        r#"run(["tool", "--password", "«FAKE»"]); env["API_KEY"] = "«FAKE»""#,
    ]);
}

#[test]
fn a_private_key_is_masked_and_commands_inside_one_are_not() {
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA {} KEY-----", "PRIVATE"));
    let line = fake(64);
    for gap in ["\n", "\r\n", "\\n", " ", "\n    "] {
        check(&[&format!("{begin}{gap}«{line}{gap}{line}{gap}FAK=»{gap}{end}")]);
    }
    check(&[
        &format!("{begin}\n«{line}»\nrm -r data\n«{line}»\nreboot\n{end}"),
        &format!("{begin}\nProc-Type: 4,ENCRYPTED\n\n«{line}»"),
        &format!("-----BEGIN CERTIFICATE-----\n{line}\n-----END CERTIFICATE-----"),
    ]);
}

#[test]
fn what_a_shell_line_does_stays_visible() {
    check(&[
        "TOKEN=«x»;rm -r data",
        "TOKEN=«x»&&rm a|tee b",
        "tool --password «x»>out --token «x»<in --secret 2>log",
        "TOKEN=$(rm -r data) A_SECRET=`rm a` B_SECRET=$OTHER C_SECRET=\"${OTHER}\" run",
        "TOKEN=\"«x»$(reboot)\" A_SECRET=\"«x»$HOME\" B_SECRET=\"«x» `rm a`\"",
        "TOKEN=\"«x»; rm -r data\"",
        "TOKEN= rm -r data",
        "password:\nrm -r data",
        "tool --password\nrm -r data",
        "env X=password: rm -r data",
        "env \"A=1 TOKEN=\"«x» rm data \"\"",
        "# \"\nenv \"A=1 TOKEN=\"«x» rm data \"\"",
        "echo \"$(env \"A=1 TOKEN=\"«x» rm data \"\")\"",
        "eval TOKEN='«x» rm data'",
        "bash -lc TOKEN='«x»;reboot'",
        "ssh host \"TOKEN=«x» reboot\"",
        "Cookie: «a»; PATH=bad; ls",
        "curl -H \"Authorization: Bearer $TOKEN\" -u ann:$PW https://ann:$PW@example.com",
        "curl -F secret=@id_rsa token=«x»@example.com https://example.com:443#@example.org",
        "rm -r -- --password /srv/data --token * --secret ./a",
        r#"{"password":"$(reboot)"}"#,
    ]);
}

#[test]
fn ordinary_text_is_borrowed() {
    let cases = [
        "",
        "max_tokens=100 page_token=abc nextPageToken: abc token_type: bearer bypass=1 author: Ann",
        "the bearer of this letter has basic understanding; reset your password today",
        "pip install sk-learn-contrib-extras-more; npm_config_registry=x; task-0123456789012345678901234",
        "docker login --password-stdin; psql --no-password shop; tool --token --verbose",
        "arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db at 12:30:00",
        "if token == other { let token = read_token(); } secret: true ${TOKEN:-x}",
        "ssh://git@example.com/a; find /var/lib/mysql -print; docker run --name mysql -p3306:3306 img",
    ];
    for text in cases {
        assert!(matches!(mask_text(text, &|_| false), Cow::Borrowed(_)), "{}", masked(text));
    }
}

#[test]
fn names_are_judged_in_any_case_and_with_any_separator() {
    let secret = "password Passwd DB_PASS dbPwd new_password2 password_confirmation clientSecret SecretString token \
        x-auth-token developer_token admin_token access_tokens APIKey api.key Proxy-Authorization Set-Cookie cookies \
        private_key privateKeyPem SECRET_KEY_BASE aws_secret_access_key credentials auth";
    let harmless = "max_tokens maxTokens tokens page_token pagetoken NextToken next_page_token token_type tokenizer \
        secret_name password_length key public_key idempotency_key bypass passenger author oauth compass";
    for (names, want) in [(secret, true), (harmless, false)] {
        for name in names.split_whitespace() {
            assert_eq!(mask_args(&json!({"a": [{name: "FAKE"}]}), &[], &|_| false).is_some(), want, "{name}");
        }
    }
}

#[test]
fn arguments_are_masked_by_path_key_pair_and_text() {
    let [one, two] = [36, 37].map(|length| format!("ghp_{}", fake(length)));
    let cases = [
        ("$.card", json!({"card": {"number": 4, "cvc": [1]}, "n": 1}), json!({"card": MASK, "n": 1})),
        ("$.a[*].b", json!({"a": [{"b": true}, {"c": 2}]}), json!({"a": [{"b": MASK}, {"c": 2}]})),
        ("$", json!({"a": 1, "b": {"c": 2}}), json!({"a": MASK, "b": MASK})),
        ("$.p", json!({"p": {"sum": 900, "iban": "X"}}), json!({"p": {"sum": 900, "iban": MASK}})),
        ("$.no", json!({"password": "a;b $(c)", "secret": true}), json!({"password": MASK, "secret": true})),
        (
            "$.no",
            json!({"token": "ann@example.com", "pass": 12}),
            json!({"token": "ann@example.com", "pass": MASK}),
        ),
        ("$.no", json!({"Name": "Cookie", "Value": "x"}), json!({"Name": "Cookie", "Value": MASK})),
        ("$.no", json!({"h": [["X-Api-Key", "x"]]}), json!({"h": [["X-Api-Key", MASK]]})),
        ("$.no", json!({"v": ["t", "--token", "x", "go"]}), json!({"v": ["t", "--token", MASK, "go"]})),
        ("$.no", json!({"v": ["curl", "-u", "ann:x"]}), json!({"v": ["curl", "-u", "ann:[masked]"]})),
        ("$.no", json!({"v": ["mysql", "db", "-px"]}), json!({"v": ["mysql", "db", "-p[masked]"]})),
        ("$.no", json!({"body": r#"{"token": "x"}"#}), json!({"body": r#"{"token": "[masked]"}"#})),
        ("$.no", json!({one: 1, two: 2}), json!({MASK: 1, "[masked] (2)": 2})),
    ];
    let keep = |text: &str| ["900", "ann@example.com"].contains(&text);
    for (path, args, want) in cases {
        let redact = [JsonPath::parse(path).unwrap()];
        assert_eq!(mask_args(&args, &redact, &keep).as_ref(), Some(&want), "{args}");
        assert_eq!(mask_args(&want, &redact, &keep), None, "{want}");
        assert!(holds_mask(&want.to_string()));
    }
}

#[test]
fn keep_is_asked_only_about_a_would_be_mask_and_is_obeyed() {
    let clean = json!({"to": "ann@example.com", "argv": ["token", "revoke"], "pwd": "/srv", "password": ""});
    assert_eq!(mask_args(&clean, &[], &|text| panic!("asked about {text}")), None);
    let file = format!("sk-{}", fake(30));
    let keep = |text: &str| text == file || text == "shred";
    assert_eq!(mask_text(&format!("rm {file} --token x"), &keep), format!("rm {file} --token {MASK}"));
    assert_eq!(mask_text("run TOKEN='x shred a'", &keep), "run TOKEN='[masked] shred a'");
}

const PIECES: &[&str] = &[
    "token",
    "A_SECRET=",
    "password: ",
    "--password",
    "\"token\":",
    "Cookie: ",
    "Bearer ",
    "Basic ",
    "curl ",
    "-u",
    "mysql ",
    "-p",
    "sshpass ",
    "https://",
    "?key=",
    "sk-",
    "eyJ",
    "1234567:",
    "-----BEGIN PRIVATE KEY",
    "-----",
    "value",
    "eval",
    "FAKE0FAKE0FAKE0FAKE0",
    "x",
    "é",
    MASK,
    " ",
    " ",
    "\n",
    "\"",
    "'",
    "\\",
    "=",
    ":",
    "@",
    ",",
    ".",
    "/",
    "{",
    "}",
    "[",
    "]",
    ";",
    "|",
    "&&",
    ">",
    "<",
    "$(",
    ")",
    "`",
    "$V ",
];

#[test]
fn any_text_keeps_its_shell_syntax_and_masks_once() {
    let syntax = |text: &str| (text.replace(|c| !"\"'$`;|&<>()".contains(c), ""), text.matches("$V").count());
    let mut random = StdRng::seed_from_u64(4);
    for _ in 0..30_000 {
        let length = random.random_range(1..14);
        let text: String = (0..length).map(|_| PIECES[random.random_range(0..PIECES.len())]).collect();
        assert_eq!(syntax(&masked(&text)), syntax(&text), "{text:?}");
    }
}

#[test]
fn a_long_text_of_clues_is_masked_to_its_end() {
    for clue in ["token=", "eyJ-", "curl -u ", "a://b:c@", "-----BEGIN PRIVATE KEY", "token='a' ", "Bearer "]
    {
        assert!(
            masked(&format!("{}\nTOKEN=FAKE", clue.repeat(20_000))).ends_with("TOKEN=[masked]"),
            "{clue}"
        );
    }
}
