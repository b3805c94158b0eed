//! Which server a command talks to, and with which key.
//!
//! Saved keys live in one private file under `SAYSO_HOME`, by server. A key goes only to addresses
//! that it was saved for, and the first keys of a store, which nobody can make again, are never dropped.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sayso_client::{Address, Client, Options};
use serde::{Deserialize, Serialize};

use crate::input::variable;

const DEFAULT_URL: &str = "http://127.0.0.1:7420";
/// How many nodes of one store are remembered.
const NODES_MAX: usize = 8;

/// Whose saved key a command needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holder {
    Login,
    Operator,
}

/// A client for what the environment names, and for the rest what is saved.
pub fn client(holder: Holder) -> Result<Client> {
    client_with(variable("SAYSO_TOKEN"), holder)
}

/// A client that can do nothing until it is given somebody's key.
pub fn keyless_client() -> Result<Client> {
    client_with(Some("none".into()), Holder::Login)
}

fn client_with(key: Option<String>, holder: Holder) -> Result<Client> {
    let url = variable("SAYSO_URL");
    let saved = if url.is_some() && key.is_some() { Saved::default() } else { Home::find()?.load()? };
    let (url, key, ca_file) = saved.choose(url, key, holder)?;
    let ca_file = variable("SAYSO_CA_FILE").map(PathBuf::from).or(ca_file);
    let client = Client::with_options(&url, &key, &Options { ca_file, ..Options::default() })?;
    Ok(variable("SAYSO_PERSON").map_or_else(|| client.clone(), |person| client.acting_as(&person)))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// The first is the one in use.
    servers: Vec<Server>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Server {
    url: String,
    /// Which store's first `serve` saved this, if one did.
    store: Option<String>,
    ca_file: Option<PathBuf>,
    /// From `login`. It comes before the owner's.
    key: Option<String>,
    owner_key: Option<String>,
    operator_key: Option<String>,
    /// From `connect`, by host.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    hooks: BTreeMap<String, HookKey>,
}

/// The key of the agent that a coding agent's hook asks as.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookKey {
    pub agent: String,
    pub id: String,
    pub secret: String,
}

impl Server {
    /// Whether every one of these addresses is this server's.
    fn is_at(&self, urls: &str) -> bool {
        let loopback = |address: Address| match address.host.as_str() {
            "localhost" => Address { host: "127.0.0.1".into(), ..address },
            _ => address,
        };
        let parse =
            |urls| Address::parse_list(urls).map(|list| list.into_iter().map(loopback).collect::<Vec<_>>());
        matches!((parse(&self.url), parse(urls)), (Ok(own), Ok(asked)) if asked.iter().all(|one| own.contains(one)))
    }

    fn key(&self, holder: Holder) -> Option<String> {
        match holder {
            Holder::Login => self.key.clone().or_else(|| self.owner_key.clone()),
            Holder::Operator => self.operator_key.clone(),
        }
    }
}

impl Saved {
    pub fn url(&self) -> String {
        self.servers.first().map_or(DEFAULT_URL, |server| &server.url).into()
    }

    /// The URL, the key and the CA file.
    fn choose(
        &self,
        url: Option<String>,
        key: Option<String>,
        holder: Holder,
    ) -> Result<(String, String, Option<PathBuf>)> {
        let url = url.unwrap_or_else(|| self.url());
        Address::parse_list(&url)?;
        let server = self.servers.iter().find(|server| server.is_at(&url));
        let Some(key) = key.or_else(|| server?.key(holder)) else {
            let what = if holder == Holder::Operator { "operator's key" } else { "key" };
            match self.servers.first() {
                None => bail!(
                    "no {what} is set or saved; set SAYSO_TOKEN, run `sayso login`, or start with `sayso serve`"
                ),
                Some(other) if server.is_none() => bail!(
                    "no {what} is saved for {url}, and the one for {} goes nowhere else; set SAYSO_TOKEN or run `sayso login`",
                    other.url
                ),
                Some(_) => {
                    bail!("no {what} is saved for {url}; set SAYSO_TOKEN or run `sayso login` with it")
                }
            }
        };
        Ok((url, key, server.and_then(|server| server.ca_file.clone())))
    }

    pub fn log_in(&mut self, url: &str, key: &str, holder: Holder, ca_file: Option<PathBuf>) {
        let known = self.servers.iter().position(|server| server.is_at(url));
        let mut server = known
            .map_or_else(|| Server { url: url.into(), ..Server::default() }, |at| self.servers.remove(at));
        *(if holder == Holder::Operator { &mut server.operator_key } else { &mut server.key }) =
            Some(key.into());
        server.ca_file = ca_file.or(server.ca_file);
        self.servers.insert(0, server);
    }

    /// The hook's key, and a client that has it. No variable changes either.
    pub fn hook(&self, host: &str) -> Option<(&HookKey, Result<Client>)> {
        let (server, key) = self.servers.iter().find_map(|server| Some((server, server.hooks.get(host)?)))?;
        let options = Options { ca_file: server.ca_file.clone(), ..Options::default() };
        Some((key, Client::with_options(&server.url, &key.secret, &options).map_err(Into::into)))
    }

    /// Keeps the hook's key with the server that commands now talk to.
    pub fn add_hook(&mut self, host: &str, key: HookKey) {
        self.remove_hook(host);
        let url = variable("SAYSO_URL").unwrap_or_else(|| self.url());
        let at = self.servers.iter().position(|server| server.is_at(&url)).unwrap_or_else(|| {
            self.servers.push(Server { url, ..Server::default() });
            self.servers.len() - 1
        });
        let server = &mut self.servers[at];
        let ca_file = variable("SAYSO_CA_FILE").and_then(|file| std::path::absolute(file).ok());
        server.ca_file = ca_file.or(server.ca_file.take());
        server.hooks.insert(host.into(), key);
    }

    pub fn remove_hook(&mut self, host: &str) {
        self.servers.iter_mut().for_each(|server| _ = server.hooks.remove(host));
    }

    /// Whether the server in use is the one that `sayso serve` starts with no flags, or there is none yet.
    pub fn is_own_store(&self) -> bool {
        self.servers.first().is_none_or(|server| server.store.as_deref() == Some("sayso.db"))
    }

    pub fn is_empty(&self) -> bool {
        self.servers.is_empty()
    }

    /// Keeps the first keys of a store that was empty.
    pub fn add_store(&mut self, store: &str, url: &str, owner_key: String, operator_key: String) {
        let keys =
            Server { owner_key: Some(owner_key), operator_key: Some(operator_key), ..Server::default() };
        self.servers.insert(0, Server { url: url.into(), store: Some(store.into()), ..keys });
    }

    /// Points a store's keys at where it is now served: there alone, or there too if it has many nodes.
    pub fn serve_store(&mut self, store: &str, url: &str, has_many_nodes: bool) {
        let Some(at) = self.position_of(store) else { return };
        let mut server = self.servers.remove(at);
        let others = server.url.split(',').filter(|other| has_many_nodes && *other != url);
        server.url = [url].into_iter().chain(others).take(NODES_MAX).collect::<Vec<_>>().join(",");
        // It comes before other stores, and leaves a login to a server elsewhere in use.
        let place = self.servers.iter().take(at).position(|other| other.store.is_some()).unwrap_or(at);
        self.servers.insert(place, server);
    }

    /// Lets a store's keys follow its data into another.
    pub fn copy_store(&mut self, from: &str, to: &str) {
        if let Some(at) = self.position_of(from) {
            self.servers.insert(at + 1, Server { store: Some(to.into()), ..self.servers[at].clone() });
        }
    }

    fn position_of(&self, store: &str) -> Option<usize> {
        self.servers.iter().position(|server| server.store.as_deref() == Some(store))
    }
}

/// The folder that `SAYSO_HOME` names.
pub struct Home(pub PathBuf);

impl Home {
    pub fn find() -> Result<Self> {
        let named = std::env::var_os("SAYSO_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = named.or_else(|| Some(std::env::home_dir()?.join(".sayso")));
        home.map(Self).context("cannot tell where your home folder is; set SAYSO_HOME")
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn file(&self) -> PathBuf {
        self.0.join("credentials.json")
    }

    pub fn load(&self) -> Result<Saved> {
        let file = self.file();
        match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Saved::default()),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
            // The parser's own message could quote a key.
            Ok(bytes) => serde_json::from_slice(&bytes).or_else(|error| {
                bail!(
                    "{} is damaged at line {}; mend it, or move it away and log in",
                    file.display(),
                    error.line()
                )
            }),
        }
    }

    /// Changes what is saved, all at once, in turn with other processes.
    pub fn update(&self, change: impl FnOnce(&mut Saved)) -> Result<()> {
        let cannot =
            || format!("cannot save keys under {}; set SAYSO_HOME to a folder of your own", self.0.display());
        let _lock = self.lock().with_context(cannot)?;
        let before = self.load()?;
        let mut saved = before.clone();
        change(&mut saved);
        if saved != before {
            self.write(&saved).with_context(cannot)?;
        }
        Ok(())
    }

    fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(&self.0)?;
        let mut options = File::options();
        #[cfg(unix)]
        {
            use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
            const STICKY: u32 = 0o1000;
            // A folder that is shared, or somebody else's, stays as it is; the files are private anyway.
            if fs::metadata(&self.0)?.permissions().mode() & STICKY == 0 {
                let _ = fs::set_permissions(&self.0, fs::Permissions::from_mode(0o700));
            }
            options.mode(0o600);
        }
        let lock = options.create(true).append(true).open(self.0.join("credentials.lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    fn write(&self, saved: &Saved) -> io::Result<()> {
        // A temporary file has mode 0600 from the start.
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all((serde_json::to_string_pretty(saved)? + "\n").as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(self.file())?;
        #[cfg(unix)]
        File::open(&self.0)?.sync_all()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Holder::{Login, Operator};
    use super::*;

    const LOCAL: &str = "http://127.0.0.1:7420";

    fn served() -> Saved {
        let mut saved = Saved::default();
        saved.add_store("a", LOCAL, "owner".into(), "operator".into());
        saved
    }

    fn key_for(saved: &Saved, url: Option<&str>, holder: Holder) -> Option<String> {
        saved.choose(url.map(String::from), None, holder).ok().map(|(_, key, _)| key)
    }

    #[test]
    fn a_saved_key_goes_only_to_its_own_server() {
        let cases = [
            (None, Login, Some("owner")),
            (None, Operator, Some("operator")),
            (Some("localhost:7420"), Login, Some("owner")),
            (Some("http://127.0.0.1:7421"), Login, None),
            (Some("https://127.0.0.1:7420"), Login, None),
            (Some("http://other.example:7420"), Operator, None),
            (Some("127.0.0.1:7420,other.example:7420"), Login, None),
        ];
        for (url, holder, want) in cases {
            assert_eq!(key_for(&served(), url, holder).as_deref(), want, "{url:?}");
        }
    }

    #[test]
    fn keys_follow_their_store_and_no_other() {
        let cases = [
            ("a", false, "http://127.0.0.1:1"),
            ("a", true, "http://127.0.0.1:1,http://127.0.0.1:7420"),
            ("another", false, LOCAL),
        ];
        for (store, has_many_nodes, want) in cases {
            let mut saved = served();
            saved.serve_store(store, "http://127.0.0.1:1", has_many_nodes);
            assert_eq!(saved.url(), want);
        }
    }

    #[test]
    fn stores_that_take_turns_at_an_address_keep_their_keys() {
        let mut saved = served();
        saved.add_store("b", LOCAL, "b's owner".into(), "b's operator".into());
        saved.log_in("https://far.example", "far", Login, None);
        saved.serve_store("a", LOCAL, false);
        assert_eq!(key_for(&saved, None, Login).unwrap(), "far");
        assert_eq!(key_for(&saved, Some(LOCAL), Login).unwrap(), "owner");
    }

    #[test]
    fn a_login_keeps_the_first_keys() {
        let mut saved = served();
        saved.log_in(LOCAL, "maya", Login, None);
        assert_eq!(key_for(&saved, None, Login).unwrap(), "maya");
        assert_eq!(key_for(&saved, None, Operator).unwrap(), "operator");
        assert_eq!(saved.servers[0].owner_key.as_deref(), Some("owner"));
    }

    #[cfg(unix)]
    #[test]
    fn what_is_saved_is_private_and_never_overwritten_when_damaged() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let home = Home(folder.path().join("home"));
        home.update(|saved| *saved = served()).unwrap();
        assert_eq!(home.load().unwrap(), served());
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(home.path()), mode(&home.file())), (0o700, 0o600));

        fs::write(home.file(), r#"{"servers": "a-key"}"#).unwrap();
        let error = format!("{:#}", home.update(|saved| *saved = served()).unwrap_err());
        assert!(error.contains("damaged") && !error.contains("a-key"), "{error}");
    }
}
