//! Replies in the forms that mail programs write. They are model-written from what is known of those forms.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::join_all;
use sayso_client::proto::CardState::{self, Approved, Denied, Revise};

use super::*;

/// One part. In a charset other than UTF-8, each character of `text` stands for the byte of its number.
fn part(kind: &str, charset: &str, encoding: &str, text: &str) -> String {
    let text = text.replace('\n', "\r\n");
    let bytes = match charset {
        "utf-8" => text.into_bytes(),
        _ => text.chars().map(|character| u8::try_from(character).unwrap_or(b'?')).collect(),
    };
    let printable = |bytes: &[u8]| -> String {
        let is_plain = |byte: u8| byte.is_ascii_graphic() && byte != b'=';
        bytes
            .iter()
            .map(|&byte| if is_plain(byte) { char::from(byte).into() } else { format!("={byte:02X}") })
            .collect()
    };
    let body = match encoding {
        "base64" => bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect(),
        "quoted-printable" => bytes.chunks(25).map(|line| printable(line) + "=\n").collect(),
        _ => String::from_utf8(bytes).unwrap(),
    };
    format!(
        "Content-Type: text/{kind}; charset=\"{charset}\"\nContent-Transfer-Encoding: {encoding}\n\n{body}\n"
    )
}

fn multipart(kind: &str, parts: &[String]) -> String {
    let parts: String = parts.iter().map(|part| format!("--_{kind}_\n{part}")).collect();
    format!("Content-Type: multipart/{kind};\n\tboundary=\"_{kind}_\"\n\n{parts}--_{kind}_--\n")
}

fn gmail_html(card: &Mail, own: &str, attribution: &str) -> String {
    let html = format!(
        r#"<div dir="ltr">{own}</div><br><div class="gmail_quote gmail_quote_container"><div dir="ltr" class="gmail_attr">{}<br></div><blockquote class="gmail_quote" style="margin:0px 0px 0px 0.8ex">{}</blockquote></div>"#,
        attribution.replace('<', "&lt;"),
        card.html
    );
    part("html", "utf-8", "quoted-printable", &html)
}

fn gmail(card: &Mail, own: &str, attribution: &str) -> String {
    let text =
        part("plain", "utf-8", "quoted-printable", &format!("{own}\n\n{attribution}\n\n{}", card.quoted()));
    multipart("alternative", &[text, gmail_html(card, &own.replace('\n', "<br>"), attribution)])
}

/// Outlook marks no line as quoted.
fn outlook_text(card: &Mail, own: &str, [from, sent, to, subject]: [&str; 4]) -> String {
    let (sender, title) = (card.header("From"), card.header("Subject"));
    format!(
        "{own}\n{from}: {sender}\n{sent}: 05.01.2027 09:41\n{to}: Olivia\n{subject}: {title}\n\n{}",
        card.text
    )
}

fn outlook_desktop_html(card: &Mail, own: &str) -> String {
    format!(
        "<html xmlns:o=\"urn:schemas-microsoft-com:office:office\"><head><title>no</title>\n\
         <style><!-- p.MsoNormal {{margin:0cm;}} --></style><!--[if gte mso 9]><xml>no</xml><![endif]--></head>\n\
         <body lang=EN-GB><div class=WordSection1><p class=MsoNormal><span>{own}<o:p></o:p></span></p>\n\
         <p class=MsoNormal><o:p>&nbsp;</o:p></p><div style='border:none;border-top:solid #E1E1E1 1.0pt'>\n\
         <p class=MsoNormal><b>From:</b> Sayso\n<br>\n<b>Sent:</b> 05 January 2027 09:41<br>\n<b>To:</b> Olivia<br>\n\
         <b>Subject:</b> {}<o:p></o:p></p></div>{}</div></body></html>",
        card.header("Subject"),
        card.html
    )
}

fn apple_html(card: &Mail, own: &str) -> String {
    format!(
        "<html><head><meta http-equiv=\"content-type\" content=\"text/html; charset=utf-8\"></head><body dir=\"auto\">\
         {own}<br id=\"lineBreakAtBeginningOfSignature\"><div dir=\"ltr\">Sent from my iPhone</div><div dir=\"ltr\"><br>\
         <blockquote type=\"cite\">On Jan 5, 2027, at 9:41\u{202f}AM, Sayso wrote:<br><br></blockquote></div>\
         <blockquote type=\"cite\"><div dir=\"ltr\">\u{feff}{}</div></blockquote></body></html>",
        card.html
    )
}

/// Its name, the reply after its first headers, and the state and note that it gives.
type Case = (&'static str, fn(&Mail) -> String, CardState, &'static str);

const ENGLISH: &str = "On Tue, Jan 5, 2027 at 9:41\u{202f}AM Sayso <\nsayso@acme.example> wrote:";

const CASES: [Case; 13] = [
    ("gmail", |card| gmail(card, "Yes\n\n-- \nOlivia Ortiz\nNo meetings on Fridays", ENGLISH), Approved, ""),
    (
        "gmail-german",
        |card| {
            gmail(
                card,
                "Höchstens 200 €.",
                "Am Di., 5. Jan. 2027 um 09:41 Uhr schrieb Sayso <\nsayso@acme.example>:",
            )
        },
        Revise,
        "Höchstens 200 €.",
    ),
    (
        "gmail-japanese",
        |card| gmail(card, "no", "2027年1月5日(火) 9:41 Sayso <sayso@acme.example>:"),
        Denied,
        "",
    ),
    (
        "gmail-html",
        |card| gmail_html(card, r#"<div>yes</div><div class="gmail_signature"><b>Olivia</b></div>"#, ENGLISH),
        Approved,
        "",
    ),
    (
        "outlook-web",
        |card| {
            let own = "No.\nWrong payee.\n________________________________";
            part("plain", "utf-8", "base64", &outlook_text(card, own, ["From", "Sent", "To", "Subject"]))
        },
        Denied,
        "Wrong payee.",
    ),
    (
        "outlook-french",
        |card| {
            let text = outlook_text(
                card,
                "Plutôt 200 \u{80}.\n",
                ["De\u{a0}", "Envoyé\u{a0}", "À\u{a0}", "Objet\u{a0}"],
            );
            part("plain", "Windows-1252", "quoted-printable", &text)
        },
        Revise,
        "Plutôt 200 €.",
    ),
    (
        "outlook-japanese",
        |card| {
            let own = "\x1b$BL@F|$K\x1b(B\n\n-----Original Message-----";
            part("plain", "iso-2022-jp", "7bit", &outlook_text(card, own, ["From", "Sent", "To", "Subject"]))
        },
        Revise,
        "明日に",
    ),
    (
        "outlook-html",
        |card| part("html", "iso-8859-1", "quoted-printable", &outlook_desktop_html(card, "Yes&nbsp;")),
        Approved,
        "",
    ),
    (
        "outlook-logo",
        |card| {
            let html = outlook_desktop_html(
                card,
                "Ask R&amp;D\nfirst<br><br>Kind regards,<br>Olivia <img src=\"cid:1\">",
            );
            // Larger than what Sayso reads of a mail.
            let logo = format!(
                "Content-Type: image/png\nContent-Transfer-Encoding: base64\n\n{}",
                "AAAA\n".repeat(250_000)
            );
            multipart("related", &[part("html", "utf-8", "base64", &html), logo])
        },
        Revise,
        "Ask R&D first",
    ),
    (
        "iphone",
        |card| {
            multipart("alternative", &[part("html", "utf-8", "quoted-printable", &apple_html(card, "Yes"))])
        },
        Approved,
        "",
    ),
    (
        "apple-spanish",
        |card| {
            let own = "Sí, pero mañana\n\nEnviado desde mi iPhone\n\n> El 5 ene 2027, a las 9:41, Sayso escribió:\n> ";
            part("plain", "utf-8", "quoted-printable", &format!("{own}\n{}", card.quoted()))
        },
        Revise,
        "Sí, pero mañana",
    ),
    (
        "thunderbird-below",
        |card| {
            let text = format!("On 05/01/2027 09:41, Sayso wrote:\n{}\nyes\n\n-- \nOlivia", card.quoted());
            part("plain; format=flowed", "utf-8", "8bit", &text)
        },
        Approved,
        "",
    ),
    ("conditional", |card| gmail(card, "Yes\n\nbut only half", ENGLISH), Revise, "Yes\n\nbut only half"),
];

#[tokio::test]
async fn replies_count_as_gmail_outlook_and_apple_mail_write_them() {
    let office = Office::open(Tls::FromTheStart).await;
    join_all(CASES.into_iter().map(async |(name, write, state, note)| {
        let acme = office.company(name).await;
        let (id, card) = acme.ask(&payment(250)).await;
        acme.receive(card.reply_headers() + &write(&card));
        let answered = acme.answered(&id).await;
        assert_eq!((answered.state(), notes(&answered)), (state, note.into()), "{name}");
    }))
    .await;
}
