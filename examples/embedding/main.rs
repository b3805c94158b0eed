//! A product with its own users and screens, and Sayso behind it.
//!
//! It makes a tenant for a customer, lets its agent ask, shows each user their cards, and answers as one of them.
//!
//! ```sh
//! SAYSO_URL=http://127.0.0.1:7420 SAYSO_TOKEN=OPERATOR_KEY cargo run --example embedding
//! ```

use std::io::Write;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use sayso_client::Client;
use sayso_client::proto::create_key_request::Holder;
use sayso_client::proto::{
    AnswerRequest, Card, CardVersion, CheckRequest, CreateKeyRequest, CreateTenantRequest, Decision,
    ListCardsRequest,
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let variable = |name| std::env::var(name).with_context(|| format!("set {name}"));
    let operator = Client::new(&variable("SAYSO_URL")?, &variable("SAYSO_TOKEN")?)?;
    run(&operator, &mut std::io::stdout()).await
}

pub async fn run(operator: &Client, screen: &mut impl Write) -> Result<()> {
    // A customer signs up. The product keeps the platform key, and its users never see a key.
    let policy = include_str!("policy.yaml").into();
    let tenant =
        operator.create_tenant(CreateTenantRequest { name: "globex".into(), policy, platform: true }).await?;
    ensure!(
        tenant.created,
        "the tenant globex is there already; delete it with `sayso tenant delete globex`"
    );
    let platform = operator.with_key(&tenant.platform_key)?;

    // The product's agent has a key of its own, which cannot answer.
    let holder = Some(Holder::Agent("assistant".into()));
    let key = platform.acting_as(&tenant.owner).create_key(CreateKeyRequest { holder }).await?;
    let agent = operator.with_key(&key.secret)?;
    let refund = CheckRequest {
        id: "refund-1".into(),
        action: "shop.refund".into(),
        args_json: r#"{"customer": "Initech", "amount": 250, "currency": "USD"}"#.into(),
        ..Default::default()
    };
    writeln!(screen, "the agent is told: {}", agent.check(refund.clone()).await?.verdict().word())?;

    // The product signs its users in by itself, and names one in each request.
    for user in ["user-2", "user-1"] {
        let person = platform.acting_as(user);
        let cards: Vec<Card> =
            person.cards(ListCardsRequest { for_me: true, ..Default::default() }).try_collect().await?;
        writeln!(screen, "{user} has {} to answer", cards.len())?;
        for card in cards {
            writeln!(screen, "{user} approves: {}", card.title)?;
            // With the version that was shown, a card that has been edited since is not approved.
            let cards = vec![CardVersion { card: card.id, version: card.version }];
            person
                .answer(AnswerRequest { cards, decision: Decision::Approve.into(), ..Default::default() })
                .await?;
        }
    }
    writeln!(screen, "the agent is told: {}", agent.check(refund).await?.verdict().word())?;
    Ok(())
}
