//! Many nodes as one service. This file starts them, and reads from PostgreSQL who holds what.

mod forwarding;
mod loading;
mod migration;
mod outages;
pub mod proxy;
mod security;
pub mod services;
mod sharing;

use std::collections::BTreeMap;

use sayso_client::Client;
use sqlx::{Connection, PgConnection};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use self::proxy::Proxy;
use crate::harness::*;

pub const SHARDS: usize = 256;

pub struct Cluster {
    pub database: String,
    pub nodes: Vec<Node>,
    redis: String,
    /// What every node starts from.
    template: Server,
}

/// A node whose every link to the rest goes through a proxy.
pub struct Node {
    pub server: Server,
    pub to_postgres: Proxy,
    pub to_redis: Proxy,
    /// The address that it advertises.
    pub from_peers: Proxy,
}

impl Node {
    pub fn address(&self) -> &str {
        &self.from_peers.address
    }

    pub async fn is_serving(&self) -> bool {
        let Ok(channel) = tonic::transport::Endpoint::new(self.server.url()).unwrap().connect().await else {
            return false;
        };
        let health = HealthClient::new(channel).check(HealthCheckRequest::default()).await;
        health.is_ok_and(|health| health.into_inner().status() == ServingStatus::Serving)
    }
}

/// The `HOST:PORT` in a URL.
pub fn place(url: &str) -> &str {
    url.split('/').nth(2).unwrap().rsplit('@').next().unwrap()
}

/// A tenant's keys name its id.
pub fn shard(tenant: &Tenant) -> usize {
    let id = tenant.key(&tenant.owner).split('_').nth(1).unwrap();
    usize::from_str_radix(id, 16).unwrap() % SHARDS
}

/// A client that tries once.
pub fn impatient(tenant: &Tenant, who: &str) -> Client {
    tenant.client(who).with_patience(std::time::Duration::ZERO)
}

impl Cluster {
    /// On the PostgreSQL and the Redis that all tests share.
    pub async fn of(nodes: usize) -> Self {
        Self::on(&new_postgres().await, &service("SAYSO_TEST_REDIS"), Server::new(), nodes).await
    }

    pub async fn on(database: &str, redis: &str, template: Server, nodes: usize) -> Self {
        let mut cluster =
            Self { database: database.into(), nodes: Vec::new(), redis: redis.into(), template };
        for _ in 0..nodes {
            cluster.add().await;
        }
        cluster.settle().await;
        cluster
    }

    pub async fn add(&mut self) {
        let (to_postgres, to_redis) =
            (Proxy::to(place(&self.database)).await, Proxy::to(place(&self.redis)).await);
        let from_peers = Proxy::to("").await;
        let through = |url: &str, proxy: &Proxy| url.replace(place(url), &proxy.address);
        let server = (self.template.sibling())
            .variable("SAYSO_DATABASE", &through(&self.database, &to_postgres))
            .variable("SAYSO_REDIS", &through(&self.redis, &to_redis))
            .variable("SAYSO_ADVERTISE", &from_peers.address);
        let server = server.started().await;
        from_peers.lead_to(place(&server.url()));
        self.nodes.push(Node { server, to_postgres, to_redis, from_peers });
    }

    /// Every node's URL, from node `first` on.
    pub fn urls(&self, first: usize) -> String {
        let nodes = self.nodes.iter().cycle().skip(first).take(self.nodes.len());
        nodes.map(|node| node.server.url()).collect::<Vec<_>>().join(",")
    }

    /// The example company under that name, through every node.
    pub async fn tenant(&self, name: &str) -> Tenant {
        self.nodes[0].server.tenant(name, ACME).await.at(&self.urls(0))
    }

    /// The tenant through one node alone.
    pub fn via(&self, node: usize, tenant: &Tenant) -> Tenant {
        tenant.at(&self.nodes[node % self.nodes.len()].server.url())
    }

    /// Each shard's epoch and holder.
    pub async fn shards(&self) -> Vec<(i64, Option<String>)> {
        eventually("PostgreSQL to answer", async || {
            let mut connection = PgConnection::connect(&self.database).await.ok()?;
            let select = sqlx::query_as("SELECT epoch, address FROM shards ORDER BY shard");
            let shards = select.fetch_all(&mut connection).await.ok();
            _ = connection.close().await;
            shards
        })
        .await
    }

    pub async fn holder(&self, tenant: &Tenant) -> usize {
        eventually("a holder", async || {
            let address = self.shards().await.swap_remove(shard(tenant)).1?;
            self.nodes.iter().position(|node| node.address() == address)
        })
        .await
    }

    /// Waits until every node serves, with an even share.
    pub async fn settle(&self) {
        self.settle_without(usize::MAX).await;
    }

    /// The same for the nodes other than `absent`, which then holds nothing.
    pub async fn settle_without(&self, absent: usize) {
        let nodes: Vec<_> = self.nodes.iter().enumerate().filter(|(index, _)| *index != absent).collect();
        eventually("an even spread of shards", async || {
            let (shards, mut counts) = (self.shards().await, BTreeMap::new());
            shards.iter().for_each(|(_, address)| *counts.entry(address.as_deref()).or_insert(0) += 1);
            let shares = SHARDS / nodes.len()..=SHARDS.div_ceil(nodes.len());
            for (_, node) in &nodes {
                let has_share = shares.contains(&counts.remove(&Some(node.address()))?);
                (has_share && node.is_serving().await).then_some(())?;
            }
            counts.is_empty().then_some(())
        })
        .await;
    }
}
