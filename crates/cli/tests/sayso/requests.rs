//! Races, bad requests and limits: each gets one clear answer, and nothing is lost.

use std::time::Duration;

use futures_util::future::{join_all, select_all};
use prost::Message;
use sayso_client::Code::{FailedPrecondition, InvalidArgument, NotFound, ResourceExhausted};
use sayso_client::proto::apply_request::Change;
use sayso_client::proto::*;
use serde_json::json;

use crate::harness::*;

fn raw(action: &str, args_json: &str) -> CheckRequest {
    CheckRequest { action: action.into(), args_json: args_json.into(), ..Default::default() }
}

#[tokio::test]
async fn a_yes_and_a_no_at_the_same_moment_have_one_order() {
    let (_server, acme) = acme().await;
    for round in 0..12 {
        let post = CheckRequest {
            id: format!("p{round}"),
            task: format!("t{round}"),
            ..call("blog.post", json!({}))
        };
        let card = acme.ask("inbox", &post).await;
        let yes = async {
            let approved = acme.answer("adam", &card, Decision::Approve).await;
            (approved, acme.check("inbox", &post).await.verdict())
        };
        let no = async {
            tokio::time::sleep(Duration::from_millis(round * round)).await;
            acme.answer("olivia", &card, Decision::Deny).await
        };
        let (denied, (approved, claim)) = tokio::join!(no, yes);
        let state = acme.card(&card).await.state();
        match denied {
            Ok(_) => {
                assert_eq!((state, claim), (CardState::Denied, Verdict::Deny));
                assert!(approved.err().is_none_or(|error| error.to_string().contains("denied by olivia")));
            }
            Err(error) => {
                assert_eq!((state, claim), (CardState::Claimed, Verdict::Allow));
                assert!(
                    error.code() == FailedPrecondition && error.to_string().contains("approved by adam"),
                    "{error}"
                );
            }
        }
    }
}

#[tokio::test]
async fn an_answer_that_is_unset_or_unknown_leaves_the_card_waiting() {
    let (_server, acme) = acme().await;
    let card = acme.ask("books", &payment(250)).await;
    let approval = answer(&card, Decision::Approve);
    let cases = [
        AnswerRequest { decision: 0, ..approval.clone() },
        AnswerRequest { decision: 99, ..approval.clone() },
        AnswerRequest { scope: 99, ..approval.clone() },
        AnswerRequest { cards: Vec::new(), ..approval.clone() },
    ];
    for request in cases {
        assert_eq!(
            refusal(acme.client("olivia").answer(request.clone()).await).0,
            InvalidArgument,
            "{request:?}"
        );
    }
    assert_eq!(acme.card(&card).await.state(), CardState::Pending);
}

#[tokio::test]
async fn a_call_that_is_not_valid_is_never_judged() {
    let (_server, acme) = acme().await;
    let read = || raw("crm.get", "{}");
    let arguments =
        [r#"{"amount":900,"#, "null", "[]", "", r#"{"a":1,"a":2}"#, r#"{"a":{"b":1,"\u0062":2}}"#, "{} {}"];
    let others = [
        (raw("", "{}"), "connector.action"),
        (raw("crm", "{}"), "connector.action"),
        (CheckRequest { origin: "desk".into(), ..read() }, "origin"),
        (CheckRequest { requester: "nobody".into(), ..read() }, "nobody"),
        (CheckRequest { requester: "olivia".into(), ..read() }, "shared"),
        (CheckRequest { routine: "nightly".into(), ..read() }, "nightly"),
        (CheckRequest { expires_in: Some(seconds(-1)), ..read() }, "expires_in"),
    ];
    for (request, cause) in
        arguments.map(|args| (raw("crm.get", args), "arguments")).into_iter().chain(others)
    {
        let error = acme.client("books").check(request.clone()).await.unwrap_err();
        assert!(error.code() == InvalidArgument && error.to_string().contains(cause), "{request:?}: {error}");
    }
    acme.run("books", &["call", "crm.get", "--args", "[]"]).await.exits(1).says(&["arguments"]);
    acme.run("books", &["call"]).await.exits(2);
    assert_eq!(acme.events("call_checked").await.len(), 0);
}

#[tokio::test]
async fn every_digit_reaches_the_card_the_log_and_the_tool() {
    let (_server, acme) = acme().await;
    let args = |amount| format!(r#"{{"amount":{amount},"currency":"USD","payee":"Bo"}}"#);
    for (amount, edited) in [("9007199254740993", "9007199254740995"), ("2500", "2500.10")] {
        let sent = args(amount);
        let check = ["call", "pay.transfer", "--args", &sent, "--editable", "--no-wait", "--json"];
        let card = acme.run("books", &check).await.exits(4).json()["card"].as_str().unwrap().to_owned();
        acme.run("olivia", &["show", &card]).await.says(&[&format!("{amount} USD")]);
        acme.run("olivia", &["show", &card, "--json"]).await.says(&[&sent]);
        acme.run("olivia", &["approve", &card, "--args", &args(edited)]).await.exits(0);
        acme.run("books", &check).await.exits(0).says(&[&args(edited)]);
        acme.run("olivia", &["audit", "export"]).await.says(&[&sent, &args(edited)]);
    }
}

#[tokio::test]
async fn past_a_limit_the_refusal_names_it() {
    let (_server, acme) = acme().await;
    let (inbox, olivia) = (acme.client("inbox"), acme.client("olivia"));
    let sized = |bytes: usize| raw("blog.post", &format!(r#"{{"a":"{}"}}"#, "x".repeat(bytes - 8)));
    let nested =
        |depth: usize| raw("crm.get", &format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth)));
    let mailed = |count| {
        call("mail.send", json!({"to": (0..count).map(|n| format!("r{n}@x.example")).collect::<Vec<_>>()}))
    };
    let large = acme.ask("inbox", &sized(4 << 20)).await;
    assert_eq!(acme.check("inbox", &nested(64)).await.verdict(), Verdict::Allow);
    let wide = acme.ask("inbox", &mailed(10_000)).await;

    let steps = vec![Step { action: "crm.get".into(), args_json: "{}".into(), facts: None }; 1001];
    let rules: String = (0..10_001).map(|n| format!("  r{n}: {{then: ask}}\n")).collect();
    let patch =
        |text: String| olivia.apply(ApplyRequest { change: Some(Change::Patch(text)), ..Default::default() });
    let aliases = (1..40).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [*a{m}, *a{m}]\n", m = n - 1)
    });
    let cases = [
        (inbox.check(sized((4 << 20) + 1)).await.err(), "4194304 bytes of arguments"),
        (inbox.check(sized(17 << 20)).await.err(), "16777216"),
        (inbox.check(nested(65)).await.err(), "64"),
        (inbox.check(nested(200_000)).await.err(), "64"),
        (inbox.check(mailed(10_001)).await.err(), "10000 parts"),
        (inbox.propose(steps, CheckRequest::default()).await.err(), "1000 steps"),
        (inbox.check_many(vec![nested(1); 1001]).await.err(), "1000 calls"),
        (
            inbox.check(CheckRequest { why: "y".repeat(70_000), ..nested(1) }).await.err(),
            "65536 bytes in `why`",
        ),
        (patch(format!("# {}", "x".repeat(8 << 20))).await.err(), "8388608 bytes in a policy"),
        (patch(format!("rules:\n{rules}")).await.err(), "10000 rules"),
        (patch(aliases).await.err(), "limit"),
    ];
    for (error, limit) in cases {
        let error = error.unwrap_or_else(|| panic!("nothing refused {limit}"));
        assert!(error.to_string().contains(limit) && !error.is_transient(), "{limit}: {error}");
    }

    let listed = olivia.list_cards(ListCardsRequest::default()).await.unwrap().cards;
    assert_eq!(
        listed.iter().map(|card| (&card.id, card.shortened)).collect::<Vec<_>>(),
        [(&large, true), (&wide, true)]
    );
    assert!(acme.card(&large).await.calls[0].args_json == sized(4 << 20).args_json);
    assert_eq!(acme.card(&wide).await.calls[0].to.len(), 10_000);
    assert_eq!(olivia.get_policy(GetPolicyRequest::default()).await.unwrap().version, 1);
}

#[tokio::test]
async fn open_cards_are_limited_until_one_is_answered() {
    let (mut server, acme) =
        Server::new().flags(&["--max-agent-cards", "2", "--max-tenant-cards", "3"]).with_acme().await;
    let first = acme.ask("books", &payment(201)).await;
    acme.ask("books", &payment(202)).await;
    server.restart().await;
    let refuses = async |agent, limit| {
        let error = acme.client(agent).check(payment(203)).await.unwrap_err();
        assert!(error.code() == ResourceExhausted && error.to_string().contains(limit), "{error}");
    };
    refuses("books", "2 open cards for an agent").await;
    acme.ask("inbox", &payment(204)).await;
    refuses("inbox", "3 open cards for a tenant").await;
    assert_eq!(acme.ask("books", &payment(201)).await, first);
    acme.answer("olivia", &first, Decision::Cancel).await.unwrap();
    acme.ask("books", &payment(203)).await;
}

#[tokio::test]
async fn a_flood_is_shed_with_a_delay_and_spares_other_tenants() {
    let (server, acme) = Server::new().flags(&["--max-queue", "16"]).with_acme().await;
    let quiet = server.tenant("quiet", ACME).await.client("books").with_patience(Duration::ZERO);
    let (flooding, read) =
        (acme.client("books").with_patience(Duration::ZERO), || call("crm.get", json!({})));
    let shed = eventually("a request to be shed", async || {
        let (flood, beside) =
            tokio::join!(join_all((0..200).map(|_| flooding.check(read()))), quiet.check(read()));
        assert_eq!(beside.unwrap().verdict(), Verdict::Allow);
        flood.into_iter().find_map(Result::err)
    });
    let shed = shed.await;
    assert!(shed.code() == ResourceExhausted && shed.retry_delay().is_some(), "{shed}");
}

#[tokio::test]
async fn a_connection_is_shed_while_too_much_arrives_on_it_and_then_serves_again() {
    let flags = ["--max-args-bytes", "100000", "--max-policy-bytes", "100000"];
    let (server, acme) = Server::new().flags(&flags).with_acme().await;
    let socket = tokio::net::TcpStream::connect(server.url().trim_start_matches("http://")).await.unwrap();
    let (sender, connection) = h2::client::handshake(socket).await.unwrap();
    tokio::spawn(connection);
    let message = call("crm.get", json!({"a": "x".repeat(90_000)})).encode_to_vec();
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let send = async |bytes: usize| {
        let request = http::Request::post(format!("{}/sayso.v1.GateService/Check", server.url()))
            .header("content-type", "application/grpc")
            .header("authorization", format!("Bearer {}", acme.key("books")));
        let mut sender = sender.clone().ready().await.unwrap();
        let (response, mut body) = sender.send_request(request.body(()).unwrap(), false).unwrap();
        body.send_data(framed[..bytes].to_vec().into(), bytes == framed.len()).unwrap();
        tonic::Status::from_header_map(response.await.unwrap().headers()).map(|status| status.code())
    };
    let unfinished = (0..20).map(|_| Box::pin(send(90_000)));
    assert_eq!(select_all(unfinished).await.0, Some(ResourceExhausted));
    // More than fit at once, so each must give its share back.
    for _ in 0..20 {
        eventually("room", async || send(framed.len()).await.is_none().then_some(())).await;
    }
}

#[tokio::test]
async fn odd_names_and_tokens_are_refused_as_such() {
    let (server, acme) = Server::on_postgres().await.with_acme().await;
    let (operator, olivia) = (
        server.operator().with_patience(Duration::ZERO),
        acme.client("olivia").with_patience(Duration::ZERO),
    );
    for odd in ["a\0b", "' OR 1=1 --", "-1", "c99999999999999999999", &"😀".repeat(2000)] {
        let text = || odd.to_owned();
        let refusals = [
            refusal(
                operator
                    .create_tenant(CreateTenantRequest { name: format!("{odd}/"), ..Default::default() })
                    .await,
            ),
            refusal(operator.delete_tenant(DeleteTenantRequest { name: text() }).await),
            refusal(
                operator
                    .list_tenants(ListTenantsRequest { page_size: 0, page_token: format!("{odd}/") })
                    .await,
            ),
            refusal(olivia.get_card(odd).await),
            refusal(olivia.list_cards(ListCardsRequest { page_token: text(), ..Default::default() }).await),
            refusal(olivia.list_events(ListEventsRequest { page_token: text(), ..Default::default() }).await),
            refusal(olivia.list_events(ListEventsRequest { kind: text(), ..Default::default() }).await),
            refusal(olivia.revoke_key(RevokeKeyRequest { key: text(), after: None }).await),
            refusal(olivia.revoke_grant(RevokeGrantRequest { grant: text() }).await),
            refusal(
                olivia.erase(EraseRequest { subject: Some(erase_request::Subject::Person(text())) }).await,
            ),
            refusal(olivia.explain(ExplainRequest { agent: text(), call: None }).await),
        ];
        assert!(
            refusals.iter().all(|(code, _)| [InvalidArgument, NotFound].contains(code)),
            "{odd:.20}: {refusals:?}"
        );
    }
    let far = [i64::MIN, i64::MAX].map(|seconds| Some(Timestamp { seconds, nanos: i32::MIN }));
    let all = olivia
        .list_events(ListEventsRequest { since: far[0], until: far[1], ..Default::default() })
        .await
        .unwrap();
    assert_eq!(all.events.len(), acme.events("").await.len());
    let longest = Some(seconds(i64::MAX));
    let card = acme.ask("books", &CheckRequest { expires_in: longest, ..payment(250) }).await;
    olivia.revoke_key(RevokeKeyRequest { key: acme.key_id("books").await, after: longest }).await.unwrap();
    olivia.list_keys(ListKeysRequest::default()).await.unwrap();
    assert_eq!(acme.ask("books", &payment(250)).await, card);
}

#[tokio::test]
async fn a_wrong_or_missing_key_is_told_the_next_step() {
    let (_server, acme) = acme().await;
    let check = acme.run("olivia", &["call", "crm.get"]).await;
    check.exits(1).says(&["an agent's key", "sayso key create --agent NAME", "SAYSO_TOKEN"]);
    acme.run("olivia", &["login", "--key", " "]).await.exits(1).says(&["no key was given"]);
}
