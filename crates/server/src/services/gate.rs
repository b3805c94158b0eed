//! `GateService`: what agents call.

use prost::Message;
use sayso_core::call::{Attempt, Call};
use sayso_core::tenant::{Answer, Explanation};
use sayso_core::view::Decision;
use sayso_core::{Error, Rejection};
use sayso_proto::check_result::Result as Checked;
use sayso_proto::gate_service_server::GateService;
use sayso_proto::{self as proto, CheckRequest, CheckResponse};
use tonic::{Request, Response};

use super::{Replied, Services};
use crate::access::Rpc;
use crate::parse::{self, invalid, once};
use crate::render::{self, text, texts};
use crate::status::failure;

#[tonic::async_trait]
impl GateService for Services {
    async fn check(&self, request: Request<CheckRequest>) -> Replied<CheckResponse> {
        let session = self.0.session(request.metadata(), Rpc::Check).await?;
        let (bytes, wait) = (request.get_ref().encoded_len(), parse::wait(request.get_ref().wait));
        // Boxed, since the command is moved many times on its way to the writer.
        let mut state = Box::new((request.into_inner(), self.0.limits, None));
        let checking = session.run_waiting(bytes, wait, move |tenant, caller| {
            let (request, limits, parsed) = &mut *state;
            let check = once(parsed, || parse::check(request, limits))?;
            Ok((tenant.check(caller, &check.attempt, &check.call, &check.context)?, ()))
        });
        Ok(Response::new(render::reply(checking.await?.0)))
    }

    async fn check_many(
        &self,
        request: Request<proto::CheckManyRequest>,
    ) -> Replied<proto::CheckManyResponse> {
        let session = self.0.session(request.metadata(), Rpc::CheckMany).await?;
        let (request, limits, mut parsed, mut results) =
            (request.into_inner(), self.0.limits, None, Vec::new());
        let checking = session.run(request.encoded_len(), move |tenant, caller| {
            parse::items(request.calls.len(), "calls", &limits)?;
            let is_first_run = parsed.is_none();
            let checks: &Vec<_> = once(&mut parsed, || {
                Ok(request.calls.iter().map(|call| parse::check(call, &limits)).collect())
            })?;
            if is_first_run {
                let wanted = checks
                    .iter()
                    .flatten()
                    .flat_map(|check| tenant.wanted_by_check(caller, &check.attempt, &check.context));
                return Err(Error::Missing(wanted.collect()));
            }
            for check in &checks[results.len()..] {
                let reply = check.as_ref().map_err(Error::clone).and_then(|check| {
                    tenant.step(|tenant| tenant.check(caller, &check.attempt, &check.call, &check.context))
                });
                let result = reply
                    .map(|reply| Checked::Response(render::reply(reply)))
                    .or_else(|error| failure(error).map(Checked::Failure))?;
                results.push(proto::CheckResult { result: Some(result) });
            }
            Ok(std::mem::take(&mut results))
        });
        Ok(Response::new(proto::CheckManyResponse { results: checking.await? }))
    }

    async fn propose(&self, request: Request<proto::ProposeRequest>) -> Replied<proto::ProposeResponse> {
        let session = self.0.session(request.metadata(), Rpc::Propose).await?;
        let (bytes, limits, mut parsed) = (request.get_ref().encoded_len(), self.0.limits, None);
        let proto::ProposeRequest { steps, context } = request.into_inner();
        let plan = context.unwrap_or_default();
        let proposing = session.run_waiting(bytes, parse::wait(plan.wait), move |tenant, caller| {
            if !plan.action.is_empty() || !plan.args_json.is_empty() {
                return Err(invalid("context: a plan's actions and arguments go in its steps"));
            }
            parse::items(steps.len(), "steps", &limits)?;
            let step = |step: &proto::Step| {
                Call::parse(
                    &step.action,
                    &step.args_json,
                    parse::given(step.facts.as_ref().or(plan.facts.as_ref())),
                    &limits,
                )
            };
            let steps: &Vec<Call> = once(&mut parsed, || steps.iter().map(step).collect())?;
            Ok((tenant.propose(caller, &parse::attempt(&plan), steps, &parse::context(&plan)?)?, ()))
        });
        Ok(Response::new(proto::ProposeResponse { response: Some(render::reply(proposing.await?.0)) }))
    }

    async fn report(&self, request: Request<proto::ReportRequest>) -> Replied<proto::ReportResponse> {
        let session = self.0.session(request.metadata(), Rpc::Report).await?;
        let request = request.into_inner();
        let reporting = session.run(request.encoded_len(), move |tenant, caller| {
            let attempt =
                Attempt { id: request.id.as_str().into(), attempt: request.attempt.as_str().into() };
            tenant.report(
                caller,
                &attempt,
                parse::word(request.outcome().word(), "outcome")?,
                &request.result,
            )
        });
        reporting.await.map(|()| Response::new(proto::ReportResponse {}))
    }

    async fn cancel(&self, request: Request<proto::CancelRequest>) -> Replied<proto::CancelResponse> {
        let session = self.0.session(request.metadata(), Rpc::Cancel).await?;
        let proto::CancelRequest { card, note } = request.into_inner();
        let answer = Answer { note, ..Answer::new(Decision::Cancel) };
        let cancelling = session.run(answer.note.len(), move |tenant, caller| {
            let (card, _) = tenant.card(card.parse()?)?;
            if card.agent.as_ref() != caller.agent() {
                return Err(Rejection::NotFound.because(format!("there is no card {}", card.id)));
            }
            tenant.answer(caller, card.id, &answer)
        });
        cancelling.await.map(|_| Response::new(proto::CancelResponse {}))
    }

    async fn end_task(&self, request: Request<proto::EndTaskRequest>) -> Replied<proto::EndTaskResponse> {
        let session = self.0.session(request.metadata(), Rpc::EndTask).await?;
        let request = request.into_inner();
        let ending = session.run(0, move |tenant, caller| {
            tenant.end_task(caller, &request.task, parse::name(&request.requester))
        });
        ending.await.map(|()| Response::new(proto::EndTaskResponse {}))
    }

    async fn explain(&self, request: Request<proto::ExplainRequest>) -> Replied<proto::ExplainResponse> {
        let session = self.0.session(request.metadata(), Rpc::Explain).await?;
        let (bytes, limits) = (request.get_ref().encoded_len(), self.0.limits);
        let proto::ExplainRequest { call, agent } = request.into_inner();
        let request = call.unwrap_or_default();
        let explaining = session.run(bytes, move |tenant, caller| {
            let agent = match (caller.agent(), parse::name(&agent)) {
                (Some(own), Some(named)) if *own != named => {
                    return Err(tenant.refuse(caller, "Explain", "an agent explains only its own calls"));
                }
                (own, named) => named
                    .or(own.cloned())
                    .ok_or_else(|| invalid("agent: name the agent whose calls to explain"))?,
            };
            let call = (!request.action.is_empty()).then(|| parse::call(&request, &limits)).transpose()?;
            let explained = tenant.explain(&agent, call.as_ref(), &parse::context(&request)?)?;
            Ok(proto::ExplainResponse {
                explanations: explained.explanations.iter().map(explanation).collect(),
                level: explained.level.to_string(),
                origin: explained.origin.to_string(),
                policy_version: tenant.policy_version(),
            })
        });
        explaining.await.map(Response::new)
    }
}

fn explanation(explanation: &Explanation) -> proto::Explanation {
    let facts = &explanation.facts;
    let route = |(need, seats): &(_, Vec<sayso_core::policy::Seat>)| {
        render::route(need, &seats.iter().map(|seat| (&seat[..], false)).collect::<Vec<_>>())
    };
    proto::Explanation {
        action: facts.action.to_string(),
        verdict: render::verdict(explanation.verdict),
        reasons: texts(&explanation.reasons),
        parts: render::parts(facts, facts.parts.iter().zip(&explanation.rulings)),
        amount: text(facts.money()),
        count: facts.count,
        routes: explanation.routes.iter().map(route).collect(),
        approvers: texts(&explanation.approvers),
        depends_on: texts(&explanation.depends_on),
        remarks: explanation.remarks.clone(),
        declared: explanation.declared,
        definition: text(explanation.definition.as_ref()),
    }
}
