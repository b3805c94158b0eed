//! `PolicyService`: the policy, its versions and its grants.

use prost::Message;
use sayso_core::card::CardId;
use sayso_core::grant::Grant;
use sayso_core::tenant::{Apply, BudgetUse, Change, Version};
use sayso_proto as proto;
use sayso_proto::apply_request::Change as Requested;
use sayso_proto::policy_service_server::PolicyService;
use tonic::{Request, Response};

use super::{Replied, Services, Streamed, entries, next_page, trust};
use crate::access::Rpc;
use crate::parse::{self, invalid};
use crate::render::{self, text};

/// A small change compiles the whole policy again, so it counts as at least this much work.
pub(super) const POLICY_WORK_BYTES: usize = 64 << 10;

#[tonic::async_trait]
impl PolicyService for Services {
    type BacktestStream = Streamed<proto::BacktestResponse>;

    async fn get_policy(
        &self,
        request: Request<proto::GetPolicyRequest>,
    ) -> Replied<proto::GetPolicyResponse> {
        let session = self.0.session(request.metadata(), Rpc::GetPolicy).await?;
        let wanted = request.get_ref().version;
        let getting = session.run(POLICY_WORK_BYTES, move |tenant, caller| {
            let version = if wanted == 0 { tenant.policy_version() } else { wanted };
            let earlier =
                (version != tenant.policy_version()).then(|| tenant.document(version)).transpose()?;
            let document = earlier.as_ref().unwrap_or(&tenant.policy().document);
            let policy_json = match caller.agent() {
                Some(agent) => {
                    serde_json::json!({"agents": {agent.as_str(): document["agents"][agent.as_str()]}})
                        .to_string()
                }
                None => document.to_string(),
            };
            Ok(proto::GetPolicyResponse { version, policy_json })
        });
        getting.await.map(Response::new)
    }

    async fn apply(&self, request: Request<proto::ApplyRequest>) -> Replied<proto::ApplyResponse> {
        let session = self.0.session(request.metadata(), Rpc::Apply).await?;
        let request = request.into_inner();
        let (bytes, wait) = (request.encoded_len().max(POLICY_WORK_BYTES), parse::wait(request.wait));
        let apply = request.change.map(|change| Apply {
            change: match change {
                Requested::Patch(text) => Change::Patch(text),
                Requested::File(text) => Change::File(text),
                Requested::Replacement(text) => Change::Replacement(text),
                Requested::Tale(text) => Change::Tale(text),
                Requested::Version(version) => Change::Version(version),
            },
            validate_only: request.validate_only,
            if_version: (request.if_version != 0).then_some(request.if_version),
            confirm_unlimited: request.confirm_unlimited,
            id: request.id.into(),
            requester: parse::name(&request.requester),
            why: parse::name(&request.why),
        });
        let applying = session.run_waiting(bytes, wait, move |tenant, caller| {
            let applied = tenant
                .apply(caller, apply.as_ref().ok_or_else(|| invalid("give a patch, a file or a version"))?)?;
            Ok((applied.reply, (applied.differences, applied.drift)))
        });
        let (reply, (differences, drift)) = applying.await?;
        let reply = render::reply(reply);
        Ok(Response::new(proto::ApplyResponse {
            verdict: reply.verdict,
            reasons: reply.reasons,
            id: reply.id,
            card: reply.card,
            message: reply.message,
            version: reply.policy_version,
            differences: render::differences(&differences),
            drift: render::differences(&drift),
        }))
    }

    async fn list_versions(
        &self,
        request: Request<proto::ListVersionsRequest>,
    ) -> Replied<proto::ListVersionsResponse> {
        let session = self.0.session(request.metadata(), Rpc::ListVersions).await?;
        let request = request.into_inner();
        let listing = session.run(0, move |tenant, _| {
            let (before, size) = (
                parse::page_token(&request.page_token)?.unwrap_or(u64::MAX),
                parse::page_size(request.page_size),
            );
            let mut versions: Vec<_> =
                tenant.versions(before.saturating_sub(1), size + 1)?.into_iter().map(version).collect();
            let next_page_token = next_page(&mut versions, size, |last| last.version.to_string());
            Ok(proto::ListVersionsResponse { versions, next_page_token })
        });
        listing.await.map(Response::new)
    }

    async fn list_grants(
        &self,
        request: Request<proto::ListGrantsRequest>,
    ) -> Replied<proto::ListGrantsResponse> {
        let session = self.0.session(request.metadata(), Rpc::ListGrants).await?;
        let request = request.into_inner();
        let listing = session.run(0, move |tenant, caller| {
            let (after, size) = (
                parse::page_token(&request.page_token)?.unwrap_or_default(),
                parse::page_size(request.page_size),
            );
            let wanted =
                tenant.grants(caller, after).filter(|grant| !request.unused || grant.is_unused(tenant.now()));
            let mut grants: Vec<_> = wanted.take(size + 1).map(grant).collect();
            let next_page_token = next_page(&mut grants, size, |last| last.id.clone());
            Ok(proto::ListGrantsResponse { grants, next_page_token })
        });
        listing.await.map(Response::new)
    }

    async fn list_budgets(
        &self,
        request: Request<proto::ListBudgetsRequest>,
    ) -> Replied<proto::ListBudgetsResponse> {
        let session = self.0.session(request.metadata(), Rpc::ListBudgets).await?;
        let budgets = session.run(0, |tenant, _| Ok(tenant.budget_use().map(budget).collect())).await?;
        Ok(Response::new(proto::ListBudgetsResponse { budgets }))
    }

    async fn revoke_grant(
        &self,
        request: Request<proto::RevokeGrantRequest>,
    ) -> Replied<proto::RevokeGrantResponse> {
        let session = self.0.session(request.metadata(), Rpc::RevokeGrant).await?;
        let id = request.into_inner().grant;
        let revoking =
            session.run(0, move |tenant, caller| tenant.revoke_grant(caller, id.parse::<CardId>()?));
        revoking.await.map(|()| Response::new(proto::RevokeGrantResponse {}))
    }

    async fn backtest(&self, request: Request<proto::BacktestRequest>) -> Replied<Self::BacktestStream> {
        let session = self.0.session(request.metadata(), Rpc::Backtest).await?;
        trust::backtest(session, request.into_inner()).await.map(Response::new)
    }

    async fn list_suggestions(
        &self,
        request: Request<proto::ListSuggestionsRequest>,
    ) -> Replied<proto::ListSuggestionsResponse> {
        let session = self.0.session(request.metadata(), Rpc::ListSuggestions).await?;
        trust::list_suggestions(session, request.into_inner()).await.map(Response::new)
    }

    async fn dismiss_suggestion(
        &self,
        request: Request<proto::DismissSuggestionRequest>,
    ) -> Replied<proto::DismissSuggestionResponse> {
        let session = self.0.session(request.metadata(), Rpc::DismissSuggestion).await?;
        trust::dismiss_suggestion(session, request.into_inner()).await.map(Response::new)
    }

    async fn get_observations(
        &self,
        request: Request<proto::GetObservationsRequest>,
    ) -> Replied<proto::GetObservationsResponse> {
        let session = self.0.session(request.metadata(), Rpc::GetObservations).await?;
        trust::get_observations(session, request.into_inner()).await.map(Response::new)
    }

    async fn list_tightenings(
        &self,
        request: Request<proto::ListTighteningsRequest>,
    ) -> Replied<proto::ListTighteningsResponse> {
        let session = self.0.session(request.metadata(), Rpc::ListTightenings).await?;
        entries::list_tightenings(session, request.into_inner()).await.map(Response::new)
    }

    async fn get_scenario(
        &self,
        request: Request<proto::GetScenarioRequest>,
    ) -> Replied<proto::GetScenarioResponse> {
        let session = self.0.session(request.metadata(), Rpc::GetScenario).await?;
        entries::get_scenario(session, request.into_inner()).await.map(Response::new)
    }
}

fn version(Version { version, at, author, paths }: Version) -> proto::Version {
    let time = Some(render::time(at));
    proto::Version {
        version,
        time,
        person: text(author.person),
        agent: text(author.agent),
        card: text(author.card),
        paths,
    }
}

fn budget(BudgetUse { budget, limit, ran, held }: BudgetUse) -> proto::Budget {
    proto::Budget {
        name: budget.name.to_string(),
        per: budget.per.to_string(),
        currency: limit.currency.as_str().to_owned(),
        limit: limit.amount.to_string(),
        ran: ran.to_string(),
        held: held.to_string(),
    }
}

fn grant(grant: &Grant) -> proto::Grant {
    proto::Grant {
        id: grant.id.to_string(),
        agent: grant.agent.to_string(),
        requester: grant.requester.to_string(),
        giver: grant.giver.to_string(),
        scope: render::scope(grant.scope),
        description: grant.description.clone(),
        create_time: Some(render::time(grant.created_at)),
        expire_time: grant.expires_at.map(render::time),
        use_time: grant.used_at.map(render::time),
    }
}
