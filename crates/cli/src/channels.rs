//! The channels' place in a server. Neither crate knows the other.

use std::collections::HashMap;

use http::{Request, Response};
use sayso_channels::{Connected, Host};
use sayso_client::Client;
use sayso_client::proto::{ChannelKind, NO_KEY};
use sayso_server::{Channels, Checked, Server};

pub fn added_to(server: Server) -> Server {
    server.with_channels(|door, guard| {
        let client = Client::in_process(move || door.connect(), NO_KEY);
        let card_json = |card: &_| serde_json::value::to_raw_value(&crate::json::card(card));
        client.map(|client| Hosted(Host::new(client, guard, card_json)))
    })
}

struct Hosted(Host);

#[sayso_channels::async_trait]
impl Channels for Hosted {
    fn kinds(&self) -> Vec<ChannelKind> {
        sayso_channels::kinds()
    }

    async fn check(
        &self,
        kind: &str,
        settings: HashMap<String, String>,
        request_url: &str,
    ) -> Result<Checked, String> {
        let connected = self.0.check(kind, settings, request_url).await;
        let Connected { settings, secret, advice, pairs } = connected.map_err(|error| error.to_string())?;
        Ok(Checked { settings: settings.into_iter().collect(), secret, advice, pairs })
    }

    async fn run(&self, key: &str) {
        self.0.run(key).await;
    }

    async fn test(&self, key: &str, person: &str, address: Option<&str>) -> Result<(), String> {
        self.0.test(key, person, address).await.map_err(|error| error.to_string())
    }

    async fn pairing_link(&self, key: &str, code: &str) -> Result<String, String> {
        self.0.pairing_link(key, code).await.map_err(|error| error.to_string())
    }

    async fn receive(&self, key: &str, request: Request<Vec<u8>>) -> Response<Vec<u8>> {
        self.0.receive(key, request).await
    }
}
