//! `AdminService`'s part for channels. Their settings are sealed with the master key before the core sees them.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use sayso_core::policy::Role;
use sayso_core::tenant::{Caller, Channel, KeyHash};
use sayso_core::{Name, Rejection, Tenant};
use sayso_proto as proto;
use serde::{Deserialize, Serialize};
use tonic::{Code, Status};

use crate::parse::invalid;
use crate::render;
use crate::session::Session;
use crate::status::{Result, internal, rejected, status};

const SETTINGS_BYTES_MAX: usize = 16 << 10;

/// What is sealed.
#[derive(Serialize, Deserialize)]
pub struct Sealed {
    pub settings: HashMap<String, String>,
    pairs: bool,
}

impl Sealed {
    pub fn open(session: &Session, channel: &Channel) -> Result<Sealed> {
        let sealed = STANDARD.decode(&channel.sealed_settings).map_err(internal)?;
        let plain = session.node.master_key.unseal(session.writer.id, &sealed);
        let opened = plain.and_then(|plain| serde_json::from_slice(&plain).ok());
        opened.ok_or_else(|| internal("a channel's settings do not open with the master key"))
    }

    fn seal(&self, session: &Session) -> Result<String> {
        let sealed =
            session.node.master_key.seal(session.writer.id, &serde_json::to_vec(self).map_err(internal)?);
        Ok(STANDARD.encode(sealed.ok_or_else(|| internal("a channel's settings cannot be sealed"))?))
    }
}

fn failed(cause: String) -> Status {
    status(Code::FailedPrecondition, "channel_failed", &cause)
}

/// The person who is named, or else the caller.
fn whom(named: &str, caller: &Caller) -> Name {
    if named.is_empty() { caller.person().cloned().unwrap_or_default() } else { named.into() }
}

pub async fn list(session: &Session) -> Result<proto::ListChannelsResponse> {
    let listing = session.run(0, |tenant, caller| {
        let listed = |channel: &Channel| Ok((channel.clone(), shown(tenant, channel)?));
        let channels = tenant.channels().map(listed).collect::<sayso_core::Result<Vec<_>>>()?;
        Ok((channels, tenant.role(caller) == Some(Role::Owner)))
    });
    let ((stored, is_owner), kinds) = (listing.await?, session.node.hook()?.channels.kinds());
    let mut channels = Vec::new();
    for (channel, shown) in stored {
        let Sealed { mut settings, pairs } = Sealed::open(session, &channel)?;
        let declared =
            || kinds.iter().filter(|kind| kind.name == channel.kind).flat_map(|kind| &kind.settings);
        settings
            .retain(|name, _| is_owner && declared().any(|setting| setting.name == *name && !setting.secret));
        channels.push(proto::Channel { settings, pairs, ..shown });
    }
    Ok(proto::ListChannelsResponse { channels, kinds })
}

fn shown(tenant: &Tenant, channel: &Channel) -> sayso_core::Result<proto::Channel> {
    let (progress, policy) = (tenant.progress(channel)?, tenant.policy());
    let mut problems = vec![progress.sending_problem, progress.listening_problem];
    problems.retain(|problem| !problem.is_empty());
    problems.dedup();
    Ok(proto::Channel {
        name: channel.name.to_string(),
        kind: channel.kind.to_string(),
        problem: problems.join("; "),
        people: render::texts(
            policy.people.keys().filter(|person| channel.address(policy, person).is_some()),
        ),
        connect_time: Some(render::time(channel.connected_at)),
        ..Default::default()
    })
}

pub async fn connect(
    session: &Session,
    request: proto::ConnectChannelRequest,
) -> Result<proto::ConnectChannelResponse> {
    let (hook, id, bytes) = (session.node.hook()?, session.writer.id, request.encoded_len());
    let proto::ConnectChannelRequest { kind, name, settings } = request;
    let (kinds, wanted) = (hook.channels.kinds(), kind.clone());
    let naming = session.run(0, move |tenant, _| {
        let Some(kind) = kinds.iter().find(|kind| kind.name == wanted) else {
            let names: Vec<_> = kinds.iter().map(|kind| kind.name.as_str()).collect();
            return Err(invalid(format!("kind: choose one of {}", names.join(", "))));
        };
        if bytes > SETTINGS_BYTES_MAX {
            return Err(Rejection::Limit.because("a channel's settings are past the limit of 16 KiB"));
        }
        let is_new = name.is_empty() && kind.many;
        let given = if name.is_empty() { &kind.name } else { &name };
        let name = if is_new { tenant.free_channel_name(given) } else { given.into() };
        tenant.admit_channel(&name, &kind.name).map(|()| (name, is_new))
    });
    let (name, is_new) = naming.await?;
    let checked = hook.channels.check(&kind, settings, &hook.request_url(id, &name)).await.map_err(failed)?;
    let sealed = Sealed { settings: checked.settings, pairs: checked.pairs }.seal(session)?;
    let node = session.node.clone();
    let connecting = session.go_on(0, move |tenant, caller| {
        // Another may have taken the name during the check.
        let name = if is_new { tenant.free_channel_name(&kind) } else { name.clone() };
        tenant
            .connect(caller, &name, &kind, KeyHash::of(&node.channel_key(id, &name)), &sealed)
            .map(|()| name)
    });
    let name = connecting.await?;
    // The secret is shown only now, so a failed lookup must not lose it.
    let listed =
        list(session).await.unwrap_or_default().channels.into_iter().find(|channel| channel.name == name);
    Ok(proto::ConnectChannelResponse {
        channel: Some(
            listed.unwrap_or_else(|| proto::Channel { name: name.to_string(), ..Default::default() }),
        ),
        secret: checked.secret,
        advice: checked.advice,
        request_url: hook.request_url(id, &name),
    })
}

pub async fn test(session: &Session, request: proto::TestChannelRequest) -> Result<()> {
    let finding = session.run(0, move |tenant, caller| {
        let (channel, person) = (tenant.channel(&request.name)?, whom(&request.person, caller));
        if !tenant.policy().people.contains_key(&person) {
            return Err(Rejection::NotFound.because("the policy has no person of that name"));
        }
        Ok((channel.name.clone(), channel.address(tenant.policy(), &person).cloned(), person))
    });
    let (name, address, person) = finding.await?;
    let key = session.node.channel_key(session.writer.id, &name);
    session.node.hook()?.channels.test(&key, &person, address.as_deref()).await.map_err(failed)
}

pub async fn pair(
    session: &Session,
    request: proto::PairChannelRequest,
) -> Result<proto::PairChannelResponse> {
    let (name, code) = (request.name.clone(), hex::encode(rand::random::<[u8; 16]>()));
    session.run(0, move |tenant, _| tenant.channel(&name).map(drop)).await?;
    let key = session.node.channel_key(session.writer.id, &request.name);
    let link = session.node.hook()?.channels.pairing_link(&key, &code).await;
    let (link, code) = (link.map_err(|cause| rejected(Rejection::Invalid, cause))?, KeyHash::of(&code));
    let offering = session.go_on(0, move |tenant, caller| {
        let person = whom(&request.person, caller);
        tenant.begin_pairing(caller, &request.name, &person, code).map(|()| person.into())
    });
    Ok(proto::PairChannelResponse { link, person: offering.await? })
}
