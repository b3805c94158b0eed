//! The server's tools as it last described them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rmcp::transport::common::server_side_http::session_id;
use sayso_client::text::is_invisible;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::time::timeout;

use super::headers::{CAPABILITIES, REVISION};
use super::server::Server;
use crate::proxy::message::Message;
use crate::proxy::object::{Object, Raw, folded};
use crate::proxy::{lock, warn};

/// A server need not announce a change, so its list is trusted only this long.
const FRESH: Duration = Duration::from_secs(60);
const LISTING_MAX: Duration = Duration::from_secs(30);
const TOOLS_MAX: usize = 10_000;

pub struct Tool {
    pub name: String,
    pub definition: Value,
    pub digest: String,
}

impl Tool {
    /// The tools of one page.
    pub fn all(result: &Object) -> Vec<Arc<Tool>> {
        let listed: Vec<Raw> = result.read("tools").unwrap_or_default();
        listed.iter().filter_map(|tool| Tool::read(tool.get())).map(Arc::new).collect()
    }

    pub fn read(text: &str) -> Option<Tool> {
        let name = Object::parse(text).ok()?.text("name")?;
        let mut definition = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        if let Some(members) = definition.as_object_mut() {
            members.remove("icons");
        }
        // The keys come out sorted.
        Some(Tool { name, digest: digest(&definition.to_string()), definition })
    }

    pub fn schema(&self) -> &Value {
        &self.definition["inputSchema"]
    }

    pub fn arguments(&self) -> Vec<&str> {
        self.schema()["properties"]
            .as_object()
            .into_iter()
            .flat_map(|all| all.keys())
            .map(String::as_str)
            .collect()
    }
}

pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// A tool's name in a policy, with a percent escape for each character that an action cannot hold.
pub fn action_name(tool: &str) -> String {
    let escaped =
        |letter: char| match matches!(letter, '*' | '%') || letter.is_whitespace() || is_invisible(letter) {
            true => letter.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
            false => letter.to_string(),
        };
    tool.chars().map(escaped).collect()
}

#[derive(Default)]
pub struct Catalog {
    known: Mutex<Known>,
    /// Held while the proxy lists the tools itself.
    pub listing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    tools: BTreeMap<String, Arc<Tool>>,
    listed_at: Option<Instant>,
    /// How many changes the server has announced.
    changes: u64,
}

impl Catalog {
    pub fn changes(&self) -> u64 {
        lock(&self.known).changes
    }

    /// Hears all that the server says, whether or not a host listens.
    pub fn hear(&self, message: &Message) {
        if message.is("notifications/tools/list_changed") {
            let mut known = lock(&self.known);
            (known.changes, known.listed_at) = (known.changes + 1, None);
        }
    }

    pub fn is_fresh(&self) -> bool {
        lock(&self.known).listed_at.is_some_and(|at| at.elapsed() < FRESH)
    }

    pub fn get(&self, name: &str) -> Option<Arc<Tool>> {
        lock(&self.known).tools.get(name).cloned()
    }

    pub fn tools(&self) -> Vec<Arc<Tool>> {
        lock(&self.known).tools.values().cloned().collect()
    }

    /// A tool that a forgiving server would run for this name.
    pub fn look_alike(&self, name: &str) -> Option<String> {
        let name = folded(name);
        lock(&self.known).tools.keys().find(|own| folded(own) == name).cloned()
    }

    pub fn note_page(&self, tools: &[Arc<Tool>]) {
        let mut known = lock(&self.known);
        if known.tools.len() > TOOLS_MAX {
            *known = Known { changes: known.changes, ..Known::default() };
        }
        known.tools.extend(by_name(tools));
    }

    /// `changes` is the count from before the list was asked for.
    pub fn note_all(&self, tools: &[Arc<Tool>], changes: u64) {
        let mut known = lock(&self.known);
        (known.tools, known.listed_at) = (by_name(tools), (known.changes == changes).then(Instant::now));
    }

    /// Lists the tools as the sender of `like` would. If that fails, none is known.
    pub async fn refresh(&self, server: &Server, like: &Message) {
        let changes = self.changes();
        match timeout(LISTING_MAX, list(server, like)).await.ok().flatten() {
            Some(tools) => self.note_all(&tools, changes),
            None => {
                warn("the MCP server did not list its tools, so those that were accepted count as changed");
                self.note_all(&[], u64::MAX);
            }
        }
    }
}

/// A name that is listed twice gets a digest of both definitions.
fn by_name(tools: &[Arc<Tool>]) -> BTreeMap<String, Arc<Tool>> {
    let mut all = BTreeMap::new();
    for tool in tools {
        let both = |first: &mut Arc<Tool>| {
            let digest = digest(&format!("{}{}", first.digest, tool.digest));
            *first = Arc::new(Tool { name: tool.name.clone(), definition: tool.definition.clone(), digest });
        };
        all.entry(tool.name.clone()).and_modify(both).or_insert_with(|| tool.clone());
    }
    all
}

async fn list(server: &Server, like: &Message) -> Option<Vec<Arc<Tool>>> {
    let (given, mut params, mut tools) = (like.params.object("_meta"), Object::default(), Vec::new());
    if given.get(REVISION).is_some() {
        let keys = [REVISION, CAPABILITIES, "io.modelcontextprotocol/clientInfo"];
        let members = keys.into_iter().filter_map(|key| Some((key, given.get(key)?)));
        params = params.with("_meta", &members.collect::<BTreeMap<_, _>>());
    }
    while tools.len() <= TOOLS_MAX {
        let request = Message::notification("tools/list", &params).with("id", &*session_id());
        let page: Object = server.ask(request).await?.members.read("result")?;
        tools.extend(Tool::all(&page));
        match page.get("nextCursor") {
            Some(cursor) => params = params.with("cursor", cursor),
            None => return Some(tools),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_follows_what_a_definition_says_and_not_how_it_is_written() {
        let digest = |text| Tool::read(text).unwrap().digest;
        let first = digest(r#"{"name":"a","description":"x"}"#);
        assert_eq!(first, digest(r#"{ "description": "\u0078", "name": "a", "icons": [] }"#));
        assert_ne!(first, digest(r#"{"name":"a","description":"y"}"#));
        assert_ne!(first, digest(r#"{"name":"a","description":"x","later":1}"#));
    }

    #[test]
    fn any_name_makes_an_action_of_its_own() {
        assert_eq!(
            ["a.b-c", "a b*", "a%20", "é\u{200b}\n"].map(action_name),
            ["a.b-c", "a%20b%2A", "a%2520", "é%E2%80%8B%0A"]
        );
    }
}
