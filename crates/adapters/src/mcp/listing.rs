//! What a relay does with the server's list of tools: it remembers it, proposes it, and hides what is off.

use std::collections::HashSet;
use std::sync::Arc;

use super::catalog::Tool;
use super::relay::Relay;
use crate::proxy::message::Message;
use crate::proxy::object::{Object, Raw};

impl Relay {
    /// The tool as the server describes it now. Tools that were not yet known are proposed.
    pub async fn tool(&self, name: &str, like: &Message) -> Option<Arc<Tool>> {
        let known = || self.catalog.get(name).filter(|_| self.catalog.is_fresh());
        if known().is_none() {
            let _alone = self.catalog.listing.lock().await;
            if known().is_none() {
                self.relist(like).await;
            }
        }
        self.catalog.get(name)
    }

    async fn relist(&self, like: &Message) {
        let digests = || self.catalog.tools().iter().map(|tool| tool.digest.clone()).collect::<Vec<_>>();
        let before = digests();
        self.catalog.refresh(&self.server, like).await;
        if digests() != before {
            self.propose().await;
        }
    }

    async fn propose(&self) {
        let standings = self.proxy.standings(&self.gate.client, self.catalog.tools()).await;
        self.proxy.propose(&self.gate.client, &standings).await;
    }

    /// Learns from a page of tools, and takes out those that are off.
    pub async fn listed(&self, request: &Message, response: Message, changes: u64) -> Message {
        let Some(mut page) = response.members.read::<Object>("result") else { return response };
        let (tools, client) = (Tool::all(&page), &self.gate.client);
        let is_first = request.params.get("cursor").is_none();
        let is_all = is_first && page.get("nextCursor").is_none();
        if is_all {
            self.catalog.note_all(&tools, changes);
        } else if is_first {
            self.catalog.refresh(&self.server, request).await;
            self.propose().await;
        }
        self.catalog.note_page(&tools);
        let standings = self.proxy.standings(client, if is_all { self.catalog.tools() } else { tools }).await;
        if is_all {
            self.proxy.propose(client, &standings).await;
        }
        let off: HashSet<_> = standings
            .iter()
            .filter(|standing| standing.is_off())
            .map(|standing| &standing.tool.name)
            .collect();
        let is_shared = page.text("cacheScope").is_some_and(|scope| scope != "private");
        if is_shared {
            page = page.with("cacheScope", "private");
        } else if off.is_empty() {
            return response;
        }
        if let Some(mut listed) = page.read::<Vec<Raw>>("tools") {
            let name = |tool: &Raw| Object::parse(tool.get()).ok()?.text("name");
            listed.retain(|tool| name(tool).is_none_or(|name| !off.contains(&name)));
            page = page.with("tools", &listed);
        }
        response.with("result", &page)
    }
}
