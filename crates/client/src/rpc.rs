//! The RPCs that are one request and one reply, whether each may be repeated, and lists that follow pages.

use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use crate::client::Repeat::{self, Freely, IfNothingWasDone};
use crate::gate::{known, random_id};
use crate::proto::admin_service_client::AdminServiceClient as Admin;
use crate::proto::audit_service_client::AuditServiceClient as Audit;
use crate::proto::card_service_client::CardServiceClient as Cards;
use crate::proto::delivery_service_client::DeliveryServiceClient as Deliveries;
use crate::proto::gate_service_client::GateServiceClient as Gate;
use crate::proto::policy_service_client::PolicyServiceClient as Policies;
use crate::proto::session_service_client::SessionServiceClient as Sessions;
use crate::proto::*;
use crate::{Client, Error, Result};

/// How long one try may take on a node that still answers pings.
pub(crate) const USUAL: Duration = Duration::from_secs(30);
/// The same, for work that grows with a policy or a log.
const LONG: Duration = Duration::from_secs(600);

/// Sends a message through [`Client::send`].
macro_rules! send {
    ($client:expr, $service:ident.$rpc:ident($message:expr), $repeat:expr, $limit:expr) => {
        $client.send($message, $repeat, $limit, |channel, request| async move {
            $service::new(channel).max_decoding_message_size(MESSAGE_BYTES_MAX).$rpc(request).await
        })
    };
}
pub(crate) use send;

macro_rules! rpcs {
    ($($(#[$doc:meta])* $service:ident.$rpc:ident($request:ty) -> $response:ty, $repeat:ident, $limit:ident;)*) => {
        impl Client {
            $($(#[$doc])*
            pub async fn $rpc(&self, request: $request) -> Result<$response> {
                send!(self, $service.$rpc(request), $repeat, $limit).await
            })*
        }
    };
}

rpcs! {
    /// Records how an allowed call ended.
    Gate.report(ReportRequest) -> ReportResponse, Freely, USUAL;
    /// Withdraws one of this agent's open cards.
    Gate.cancel(CancelRequest) -> CancelResponse, Freely, USUAL;
    /// Forgets a task's tally, taint, refusals and grants.
    Gate.end_task(EndTaskRequest) -> EndTaskResponse, Freely, USUAL;
    /// Shows how a call would be judged, and changes nothing.
    Gate.explain(ExplainRequest) -> ExplainResponse, Freely, USUAL;

    /// One page; [`Self::cards`] follows them all.
    Cards.list_cards(ListCardsRequest) -> ListCardsResponse, Freely, USUAL;
    /// One page of pending cards, most urgent first.
    Cards.list_inbox(ListInboxRequest) -> ListInboxResponse, Freely, USUAL;
    /// Makes a card pending again. Not repeated if its outcome is unknown.
    Cards.reopen(ReopenRequest) -> ReopenResponse, IfNothingWasDone, USUAL;

    /// The policy, or for an agent its own entry.
    Policies.get_policy(GetPolicyRequest) -> GetPolicyResponse, Freely, USUAL;
    /// One page; [`Self::versions`] follows them all.
    Policies.list_versions(ListVersionsRequest) -> ListVersionsResponse, Freely, USUAL;
    /// One page; [`Self::grants`] follows them all.
    Policies.list_grants(ListGrantsRequest) -> ListGrantsResponse, Freely, USUAL;
    /// Ends a grant.
    Policies.revoke_grant(RevokeGrantRequest) -> RevokeGrantResponse, Freely, USUAL;
    /// How much of each budget is used.
    Policies.list_budgets(ListBudgetsRequest) -> ListBudgetsResponse, Freely, USUAL;
    /// The changes that would spare cards which people keep approving.
    Policies.list_suggestions(ListSuggestionsRequest) -> ListSuggestionsResponse, Freely, LONG;
    /// Keeps a suggestion from being made again.
    Policies.dismiss_suggestion(DismissSuggestionRequest) -> DismissSuggestionResponse, Freely, LONG;
    /// What observed agents were let do that would have asked.
    Policies.get_observations(GetObservationsRequest) -> GetObservationsResponse, Freely, LONG;
    /// The changes that would put calls like a recorded one before a person.
    Policies.list_tightenings(ListTighteningsRequest) -> ListTighteningsResponse, Freely, USUAL;
    /// A card or an event as a scenario file.
    Policies.get_scenario(GetScenarioRequest) -> GetScenarioResponse, Freely, USUAL;

    /// One page; [`Self::events`] follows them all.
    Audit.list_events(ListEventsRequest) -> ListEventsResponse, Freely, USUAL;
    /// The log's signed size and root, and the key that verifies them.
    Audit.get_checkpoint(GetCheckpointRequest) -> GetCheckpointResponse, Freely, USUAL;
    /// A proof or a receipt against the current checkpoint.
    Audit.prove(ProveRequest) -> ProveResponse, Freely, USUAL;
    /// Erases arguments and notes for good. Not repeated if its outcome is unknown.
    Audit.erase(EraseRequest) -> EraseResponse, IfNothingWasDone, LONG;

    /// Creates a tenant. If a reply is lost its keys are too, and `created` is false.
    Admin.create_tenant(CreateTenantRequest) -> CreateTenantResponse, Freely, LONG;
    /// One page; [`Self::tenants`] follows them all.
    Admin.list_tenants(ListTenantsRequest) -> ListTenantsResponse, Freely, USUAL;
    /// Deletes a tenant for good. Not repeated if its outcome is unknown.
    Admin.delete_tenant(DeleteTenantRequest) -> DeleteTenantResponse, IfNothingWasDone, LONG;
    /// Makes a key. Not repeated if its outcome is unknown.
    Admin.create_key(CreateKeyRequest) -> CreateKeyResponse, IfNothingWasDone, USUAL;
    /// One page; [`Self::keys`] follows them all.
    Admin.list_keys(ListKeysRequest) -> ListKeysResponse, Freely, USUAL;
    /// Ends a key and its streams.
    Admin.revoke_key(RevokeKeyRequest) -> RevokeKeyResponse, Freely, USUAL;
    /// The tenant's channels, and the kinds that can be connected.
    Admin.list_channels(ListChannelsRequest) -> ListChannelsResponse, Freely, USUAL;
    /// Tries and stores a channel's settings. Not repeated if its outcome is unknown.
    Admin.connect_channel(ConnectChannelRequest) -> ConnectChannelResponse, IfNothingWasDone, LONG;
    /// Stops and forgets a channel. Not repeated if its outcome is unknown.
    Admin.disconnect_channel(DisconnectChannelRequest) -> DisconnectChannelResponse, IfNothingWasDone, USUAL;
    /// Sends a test message. Not repeated if its outcome is unknown.
    Admin.test_channel(TestChannelRequest) -> TestChannelResponse, IfNothingWasDone, LONG;
    /// Makes a link that pairs a chat account with a person.
    Admin.pair_channel(PairChannelRequest) -> PairChannelResponse, Freely, USUAL;

    /// With a channel's key: its settings and progress.
    Deliveries.load_channel(LoadChannelRequest) -> LoadChannelResponse, Freely, USUAL;
    /// With a channel's key: the next changes of cards.
    Deliveries.read_changes(ReadChangesRequest) -> ReadChangesResponse, Freely, USUAL;
    /// With a channel's key: cards with their readers and copies.
    Deliveries.get_deliveries(GetDeliveriesRequest) -> GetDeliveriesResponse, Freely, USUAL;
    /// With a channel's key: stores its position and copies.
    Deliveries.save_progress(SaveProgressRequest) -> SaveProgressResponse, Freely, USUAL;
    /// With a channel's key: whose address this is.
    Deliveries.identify(IdentifyRequest) -> IdentifyResponse, Freely, USUAL;
    /// With a channel's key: records a stranger's answer.
    Deliveries.refuse_stranger(RefuseStrangerRequest) -> RefuseStrangerResponse, Freely, USUAL;
    /// With a channel's key: gives an address to a code's person.
    Deliveries.finish_pairing(FinishPairingRequest) -> FinishPairingResponse, Freely, USUAL;

    /// Makes a one-time code for the console.
    Sessions.create_link(CreateLinkRequest) -> CreateLinkResponse, Freely, USUAL;
    /// With a link's code as the key: makes a session. Not repeated if its outcome is unknown.
    Sessions.redeem_link(RedeemLinkRequest) -> RedeemLinkResponse, IfNothingWasDone, USUAL;
    /// Ends the session that is this client's key.
    Sessions.end_session(EndSessionRequest) -> EndSessionResponse, Freely, USUAL;
    /// The key with which to sign in to a tenant.
    Sessions.get_visitor_key(GetVisitorKeyRequest) -> GetVisitorKeyResponse, Freely, USUAL;
    /// With a visitor's key: where to send the browser.
    Sessions.begin_sign_in(BeginSignInRequest) -> BeginSignInResponse, Freely, USUAL;
    /// With a visitor's key: makes a session. Not repeated if its outcome is unknown.
    Sessions.finish_sign_in(FinishSignInRequest) -> FinishSignInResponse, IfNothingWasDone, LONG;
    /// Keeps the sign-in provider's client secret.
    Sessions.set_client_secret(SetClientSecretRequest) -> SetClientSecretResponse, Freely, USUAL;
}

impl Client {
    /// Whose key this is.
    pub async fn get_caller(&self) -> Result<GetCallerResponse> {
        send!(self, Admin.get_caller(GetCallerRequest {}), Freely, USUAL).await
    }

    /// One card, with its whole arguments.
    pub async fn get_card(&self, card: &str) -> Result<Card> {
        let response =
            send!(self, Cards.get_card(GetCardRequest { card: card.into() }), Freely, USUAL).await?;
        response.card.ok_or(Error::Unknown("no card"))
    }

    /// Answers cards. An edit is not repeated if its outcome is unknown, since it makes a new version.
    pub async fn answer(&self, request: AnswerRequest) -> Result<AnswerResponse> {
        let repeat: Repeat = if request.args_json.is_empty() { Freely } else { IfNothingWasDone };
        send!(self, Cards.answer(request), repeat, USUAL).await
    }

    /// Changes the policy, or opens a card for the change. It gets an `id` if it has none.
    pub async fn apply(&self, mut request: ApplyRequest) -> Result<ApplyResponse> {
        if request.id.is_empty() {
            request.id = random_id();
        }
        let response = send!(self, Policies.apply(request), Freely, LONG).await?;
        known(response.verdict())?;
        Ok(response)
    }
}

macro_rules! lists {
    ($($(#[$doc:meta])* $items:ident: $item:ty = $rpc:ident($request:ty);)*) => {
        impl Client {
            $($(#[$doc])*
            pub fn $items(&self, request: $request) -> BoxStream<'static, Result<$item>> {
                let pages = stream::try_unfold(Some((self.clone(), request)), |next| async move {
                    let Some((client, mut request)) = next else { return Result::Ok(None) };
                    let page = client.$rpc(request.clone()).await?;
                    request.page_token = page.next_page_token;
                    let next = (!request.page_token.is_empty()).then_some((client, request));
                    Ok(Some((stream::iter(page.$items).map(Ok::<_, Error>), next)))
                });
                pages.try_flatten().boxed()
            })*
        }
    };
}

lists! {
    /// Every card that matches, a page at a time.
    cards: Card = list_cards(ListCardsRequest);
    /// Every version of the policy, newest first.
    versions: Version = list_versions(ListVersionsRequest);
    /// Every grant in force, oldest first.
    grants: Grant = list_grants(ListGrantsRequest);
    /// Every event that matches, newest first.
    events: Event = list_events(ListEventsRequest);
    /// Every tenant, by name.
    tenants: Tenant = list_tenants(ListTenantsRequest);
    /// Every key that the caller may see.
    keys: Key = list_keys(ListKeysRequest);
}
