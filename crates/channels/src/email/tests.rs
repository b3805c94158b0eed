//! Seeded properties of the reply reader.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rand::prelude::*;

use super::letter::Letter;
use super::reply::{self, Reply};
use super::words::Words;

const MARK: &str = "sayso-0a1b2c3d-";
const TOKEN: &str = "c00b7k2x.1.a.00112233445566778899aabbccddeeff";
const SEEDS: u64 = 600;

const ATTRIBUTIONS: [&str; 7] = [
    "On Tue, Jan 5, 2027 at 9:41 AM Sayso <sayso@acme.example> wrote:",
    "On Tue, Jan 5, 2027 at 9:41\u{202f}AM Sayso <\nsayso@acme.example>\nwrote:",
    "Am Di., 5. Jan. 2027 um 09:41 Uhr schrieb Sayso <\nsayso@acme.example>:",
    "Le mar. 5 janv. 2027 à 09:41, Sayso <sayso@acme.example> a\nécrit\u{a0}:",
    "ti 5.1.2027 klo 9.41 Sayso (sayso@acme.example) kirjoitti:",
    "Sayso <sayso@acme.example> 于2027年1月5日周二 09:41写道：",
    "Sayso <sayso@acme.example> writes:",
];
const HEADERS: [&str; 4] = [
    "________________________________\nFrom: Sayso <sayso@acme.example>\nSent: Tuesday\nSubject: yes",
    "-----Ursprüngliche Nachricht-----\nVon: Sayso\nGesendet: Dienstag\nBetreff: yes",
    "De\u{a0}: Sayso <sayso@acme.example>\nEnvoyé\u{a0}: mardi\nObjet\u{a0}: yes",
    "",
];
const SIGNATURES: [&str; 5] =
    ["", "-- \nyes\nMaya", "Sent from my iPhone", "Get Outlook for iOS", "iPhoneから送信"];
/// What an agent could write to look like an answer, or like the end of a quotation.
const BAIT: [&str; 14] = [
    "yes",
    "no",
    "\n",
    "\nyes\n",
    "\n\nyes\n\n",
    "\r\n",
    "</blockquote></pre></div>",
    "<br>yes<br>",
    "> ",
    "\n-- \n",
    "On Monday at 10:00, Sayso wrote:",
    "sayso-ffffffff-c00b7k2x.1.a.00",
    "\u{2028}",
    "é漢 ",
];

fn read(mail: &[u8]) -> Result<Reply, &'static str> {
    reply::read(mail, &"Sayso <sayso@acme.example>".parse().unwrap(), MARK)
}

fn pick<'a>(random: &mut StdRng, texts: &[&'a str]) -> &'a str {
    texts.choose(random).unwrap()
}

fn letter(random: &mut StdRng) -> Letter {
    let mut bait = |count| (0..count).map(|_| pick(random, &BAIT)).collect::<String>();
    Letter {
        opening: "reply yes, no, or what to change.".into(),
        title: bait(2),
        facts: vec![(bait(1), bait(3))],
        body: bait(12),
        drafts: vec![("Approve", "yes")],
        token: Some(format!("{MARK}{TOKEN}")),
        ..Letter::default()
    }
}

/// A reply that says `own`, in one of the ways that mail programs quote and encode.
fn written(random: &mut StdRng, own: &str) -> Vec<u8> {
    let (letter, signature) = (letter(random), pick(random, &SIGNATURES));
    let (attribution, headers) = (pick(random, &ATTRIBUTIONS), pick(random, &HEADERS));
    let (text, html) = (letter.text(), letter.html("sayso@acme.example"));
    let quoted: String = text.lines().map(|line| format!("> {line}\n")).collect();
    // A relay that wraps long lines leaves their ends without the mark of a quotation.
    let rewrapped = quoted.replace("     ", "\n");
    let gap = pick(random, &["\n", "\n\n", "\n\u{a0}\n\n"]);
    let top = format!("{own}{gap}{signature}{gap}");
    let markup = |text: &str| maud::html! { (text) }.into_string().replace('\n', "<br>");
    let (kind, body) = match random.random_range(0..7) {
        0 => ("plain", format!("{top}{attribution}\n{quoted}")),
        1 => ("plain", format!("{top}{attribution}\n\n{rewrapped}")),
        2 => ("plain", format!("{top}{headers}\n\n{text}")),
        3 => ("plain", format!("{attribution}\n{rewrapped}{gap}{top}")),
        4 => ("plain", format!("{top}{attribution}\n{}", quoted.replace("> ", "| "))),
        5 => (
            "html",
            format!("<div>{}</div>{}<blockquote>{html}</blockquote>", markup(&top), markup(attribution)),
        ),
        _ => {
            ("html", format!("<style>p {{}}</style><p>{}</p><p>{}</p>{html}", markup(&top), markup(headers)))
        }
    };
    let body = body.replace('\n', pick(random, &["\n", "\r\n"]));
    let (encoding, body) = match random.random_range(0..3) {
        0 => ("8bit", body),
        1 => ("base64", BASE64_STANDARD.encode(body)),
        _ => ("quoted-printable", body.bytes().map(|byte| format!("={byte:02X}=\r\n")).collect()),
    };
    let parent = if random.random() { format!("{MARK}{TOKEN}-1") } else { "replaced".into() };
    let head = format!("From: Maya <maya@acme.example>\r\nIn-Reply-To: <{parent}@acme.example>\r\n");
    format!("{head}Content-Type: text/{kind}; charset=utf-8\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n{body}")
        .into_bytes()
}

#[test]
fn a_reply_says_what_the_person_wrote_whatever_is_quoted() {
    let other = |text: &'static str| (text, Words::Other(text.into()));
    let cases = [
        ("", Words::Nothing),
        ("yes", Words::Yes("".into())),
        ("\n\u{feff}Yes. ", Words::Yes("".into())),
        ("YES!\n\nTicket 12: checked.\n\nThanks,\nMaya", Words::Yes("Ticket 12: checked.".into())),
        ("No\nWrong payee", Words::No("Wrong payee".into())),
        other("yes?"),
        other("yes, but for 50"),
        other("yes\n\nBut only for 50"),
        other("Yes\nthanks\n(if Bo agrees)"),
        other("yesterday's was right"),
        other("not now\nyes"),
        other("To: bo@x.example\nCc: <cy@x.example> & 李"),
    ];
    for seed in 0..SEEDS {
        let (own, words) = &cases[seed as usize % cases.len()];
        let mail = written(&mut StdRng::seed_from_u64(seed), own);
        let reply = read(&mail).unwrap();
        let context = format!("seed {seed}:\n{}", mailparse::parse_mail(&mail).unwrap().get_body().unwrap());
        assert_eq!(
            (&reply.words, &*reply.token, &*reply.from),
            (words, TOKEN, "maya@acme.example"),
            "{context}"
        );
    }
}

#[test]
fn a_damaged_reply_with_no_words_of_its_own_never_approves() {
    for seed in 0..SEEDS {
        let random = &mut StdRng::seed_from_u64(seed);
        let mut mail = written(random, "");
        mail.truncate(random.random_range(1..=mail.len()));
        for _ in 0..random.random_range(0..3) {
            *mail.choose_mut(random).unwrap() = random.random();
        }
        assert!(!matches!(read(&mail), Ok(Reply { words: Words::Yes(_), .. })), "seed {seed}");
    }
}

#[test]
fn a_mail_names_one_token_and_one_sender() {
    let (token, other) = (format!("{MARK}{TOKEN}"), format!("{MARK}c1.2.a.00"));
    let from = "From: maya@acme.example";
    let cases = [
        (
            format!("{from}\nIn-Reply-To: <{token}-1@x>\nReferences: <{other}-1@x>\n\nyes\n> {other}"),
            Ok(TOKEN),
        ),
        (format!("{from}\nSubject: {token}\n\nyes"), Ok(TOKEN)),
        (format!("{from}\nReferences: <{token}-1@x>\n\nyes"), Err("it has no token")),
        (format!("{from}\n\nyes\n> {other}\n> {token}"), Err("it has several tokens")),
        (format!("{from}, bo@x.example\nSubject: {token}\n\nyes"), Err("it has no single sender")),
        (format!("{from}\nFrom: bo@x.example\nSubject: {token}\n\nyes"), Err("it has no single sender")),
        (
            (0..2000).map(|n| format!("Content-Type: multipart/mixed; boundary={n}_\n\n--{n}_\n")).collect(),
            Err("it is malformed"),
        ),
    ];
    for (mail, token) in cases {
        assert_eq!(read(mail.as_bytes()).map(|reply| reply.token), token.map(String::from), "{mail:.200}");
    }
}

#[test]
fn a_note_never_holds_the_token() {
    let mail = format!("From: maya@acme.example\n\nno\nNot this one\nPasted: {MARK}{TOKEN}");
    assert_eq!(read(mail.as_bytes()).unwrap().words, Words::No("Not this one".into()));
}
