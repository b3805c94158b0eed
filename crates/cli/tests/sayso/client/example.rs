use sayso_client::proto::CheckRequest;
use sayso_client::{Client, Guarded};

async fn send_quote(client: &Client) -> sayso_client::Result<String> {
    let task = client.task(CheckRequest { origin: "direct".into(), editable: true, ..Default::default() });
    let call = task.call("mail.send", r#"{"to": "bo@new.example", "subject": "Quote"}"#);
    let waiting = |_: &_| println!("waiting for a person");
    let said = match client.guard(call, waiting, async |args| send_mail(&args).await.into()).await? {
        Guarded::Ran { value, .. } => format!("sent: {value:?}"),
        Guarded::Denied(response) => response.message,
    };
    task.end().await?;
    Ok(said)
}
