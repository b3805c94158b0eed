//! mailpit for SMTP and Dovecot for IMAP, on a loopback address of their own.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use mailparse::{MailHeaderMap, parse_mail};
use rustix::process::{Signal, getuid};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::*;
use crate::tls::issue;

pub const PASSWORD: &str = "FAKE-mail-password";
pub const SMTP: u16 = 10025;
pub const IMAP: u16 = 10143;
const API: u16 = 10080;
const IMAPS: u16 = 10993;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tls {
    FromTheStart,
    /// STARTTLS.
    OnRequest,
    /// These servers also lack what others offer: a login for SMTP, and IDLE.
    Off,
}

pub struct MailServers {
    pub host: String,
    tls: Tls,
    pub mailpit: Option<Process>,
    pub dovecot: Option<Dovecot>,
    folder: TempDir,
}

/// Killing it would leave its children behind.
pub struct Dovecot(Process);

impl Drop for Dovecot {
    fn drop(&mut self) {
        if !self.0.has_ended() {
            self.0.signal(Signal::TERM);
        }
        while !self.0.has_ended() {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl MailServers {
    pub async fn start(tls: Tls) -> Self {
        let [a, b, c] = [(); 3].map(|()| rand::random_range(1..255));
        let (host, folder) = (format!("127.{a}.{b}.{c}"), TempDir::new().unwrap());
        let key = issue(folder.path(), "tls", &format!("IP:{host}")).await.join("tls.key");
        fs::set_permissions(key, Permissions::from_mode(0o644)).unwrap();
        let mut servers = Self { host, tls, mailpit: None, dovecot: None, folder };
        servers.start_mailpit().await;
        servers.start_dovecot().await;
        servers
    }

    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("tls/ca.crt")
    }

    /// For SMTP and for IMAP.
    pub fn urls(&self) -> [String; 2] {
        let (s, imap, query) = match self.tls {
            Tls::FromTheStart => ("s", IMAPS, ""),
            Tls::OnRequest => ("", IMAP, ""),
            Tls::Off => ("", IMAP, "?tls=off"),
        };
        [format!("smtp{s}://{}:{SMTP}{query}", self.host), format!("imap{s}://{}:{imap}{query}", self.host)]
    }

    /// It takes mail only for acme.example.
    pub async fn start_mailpit(&mut self) {
        let mut mailpit = command("mailpit");
        mailpit.args(["--disable-version-check", "--smtp-disable-rdns", "--database", "mailpit.db"]);
        mailpit.args([
            "--smtp",
            &format!("{}:{SMTP}", self.host),
            "--listen",
            &format!("{}:{API}", self.host),
        ]);
        mailpit.args(["--smtp-allowed-recipients", "@acme.example$"]).current_dir(&self.folder);
        if self.tls != Tls::Off {
            mailpit.args(["--smtp-tls-cert", "tls/tls.crt", "--smtp-tls-key", "tls/tls.key"]);
            mailpit.arg(if self.tls == Tls::OnRequest {
                "--smtp-require-starttls"
            } else {
                "--smtp-require-tls"
            });
            mailpit.env("MP_SMTP_AUTH", format!("sayso:{PASSWORD}"));
        }
        let mut mailpit = Process::spawn(&mut mailpit);
        self.listens(&mut mailpit, &[SMTP, API]).await;
        self.mailpit = Some(mailpit);
    }

    /// Every name is a user, with the one password.
    pub async fn start_dovecot(&mut self) {
        // Dovecot keeps no mail as root.
        let user: &[&str] = if getuid().is_root() { &["nobody"] } else { &[] };
        let id = async |flag| run(command("id").arg(flag).args(user)).await.exits(0).stdout.trim().to_owned();
        let (uid, gid) = (id("-u").await.parse().unwrap(), id("-g").await.parse().unwrap());
        let (user, group, folder) = (id("-un").await, id("-gn").await, self.folder.path().display());
        let features = match self.tls {
            Tls::Off => "ssl = no\ndisable_plaintext_auth = no\nimap_capability = IMAP4rev1".to_owned(),
            _ => format!("ssl_cert = <{folder}/tls/tls.crt\nssl_key = <{folder}/tls/tls.key"),
        };
        let (host, imaps) = (&self.host, if self.tls == Tls::Off { 0 } else { IMAPS });
        let settings = format!(
            "base_dir = {folder}/run
            state_dir = {folder}/run
            log_path = {folder}/dovecot.log
            protocols = imap
            listen = {host}
            {features}
            default_internal_user = {user}
            default_internal_group = {group}
            default_login_user = {user}
            first_valid_uid = 1
            auth_failure_delay = 0
            mailbox_idle_check_interval = 1s
            mail_location = maildir:{folder}/mail/%n
            passdb {{
              driver = static
              args = password={PASSWORD}
            }}
            userdb {{
              driver = static
              args = home={folder}/mail/%n
            }}
            service anvil {{
              chroot =
              unix_listener anvil-auth-penalty {{
                mode = 0
              }}
            }}
            service imap-login {{
              chroot =
              inet_listener imap {{
                port = {IMAP}
              }}
              inet_listener imaps {{
                port = {imaps}
              }}
            }}\n"
        );
        let path = self.folder.path().join("dovecot.conf");
        fs::write(&path, settings).unwrap();
        chown(&self.folder, Some(uid), Some(gid)).unwrap();
        let mut dovecot =
            Dovecot(Process::spawn(command("dovecot").args(["-F", "-c"]).arg(path).uid(uid).gid(gid)));
        self.listens(&mut dovecot.0, &[IMAP]).await;
        self.dovecot = Some(dovecot);
    }

    async fn listens(&self, server: &mut Process, ports: &[u16]) {
        for &port in ports {
            eventually("a mail server to listen", async || {
                assert!(!server.has_ended(), "{:#?}", server.output());
                TcpStream::connect((&*self.host, port)).await.ok()
            })
            .await;
        }
    }

    /// Puts mail in the inbox of a user who has logged in before, as a mail server does.
    pub fn deliver(&self, user: &str, mail: impl AsRef<[u8]>) {
        // Dovecot numbers new mail in the order of these names.
        static NAME: AtomicU32 = AtomicU32::new(1_700_000_000);
        let name = format!("{}.test", NAME.fetch_add(1, Ordering::Relaxed));
        let [written, delivered] = ["tmp", "new"].map(|state| self.maildir(user).join(state).join(&name));
        fs::write(&written, mail).unwrap();
        fs::rename(written, delivered).unwrap();
    }

    /// The IMAP flags of each mail that Dovecot has seen, in order: `R` is answered, and `S` is seen.
    pub fn flags(&self, user: &str) -> Vec<String> {
        let files = fs::read_dir(self.maildir(user).join("cur")).unwrap();
        let mut names: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names.iter().map(|name| name.rsplit(',').next().unwrap().to_owned()).collect()
    }

    fn maildir(&self, user: &str) -> PathBuf {
        self.folder.path().join("mail").join(user)
    }

    /// What was sent from one address to another, oldest first.
    pub async fn sent(&self, from: &str, to: &str) -> Vec<Mail> {
        let found = self.get(&format!("search?query=from:{from}+to:{to}")).await;
        let mut mails = Vec::new();
        for mail in
            serde_json::from_str::<Value>(&found).unwrap()["messages"].as_array().unwrap().iter().rev()
        {
            mails.push(Mail::parse(self.get(&format!("message/{}/raw", mail["ID"].as_str().unwrap())).await));
        }
        mails
    }

    async fn get(&self, path: &str) -> String {
        let mut socket = TcpStream::connect((&*self.host, API)).await.unwrap();
        socket.write_all(format!("GET /api/v1/{path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).await.unwrap();
        assert!(response.starts_with("HTTP/1.0 200"), "{response}");
        response.split_once("\r\n\r\n").unwrap().1.to_owned()
    }
}

/// A mail from Sayso.
#[derive(Clone, Debug)]
pub struct Mail {
    pub raw: String,
    pub text: String,
    pub html: String,
}

impl Mail {
    fn parse(raw: String) -> Self {
        let mail = parse_mail(raw.as_bytes()).unwrap();
        let [text, html] = [0, 1].map(|part| mail.subparts[part].get_body().unwrap().replace("\r\n", "\n"));
        Self { raw, text, html }
    }

    pub fn header(&self, name: &str) -> String {
        parse_mail(self.raw.as_bytes()).unwrap().headers.get_first_value(name).unwrap_or_default()
    }

    pub fn token(&self) -> &str {
        self.text.lines().last().unwrap()
    }

    pub fn quoted(&self) -> String {
        self.text.lines().map(|line| format!("> {line}\n")).collect()
    }

    /// The headers of a reply by its recipient.
    pub fn reply_headers(&self) -> String {
        let [id, from, to] = ["Message-ID", "From", "To"].map(|name| self.header(name));
        let (own, subject) = (rand::random::<u64>(), self.header("Subject"));
        format!(
            "From: {to}\nTo: {from}\nSubject: Re: {subject}\nMessage-ID: <{own}@mail.example>\nIn-Reply-To: {id}\n\
             References: {} {id}\nMIME-Version: 1.0\n",
            self.header("References")
        )
    }

    /// A plain reply by its recipient.
    pub fn reply(&self, words: &str) -> String {
        let (headers, quoted) = (self.reply_headers(), self.quoted());
        format!(
            "{headers}Content-Type: text/plain; charset=utf-8\n\n{words}\n\nOn 5 Jan 2027, at 09:41, Sayso wrote:\n{quoted}"
        )
    }

    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(self.text.contains(text), "no `{text}` in:\n{}", self.text);
        }
        self
    }
}
