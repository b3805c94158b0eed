//! The ACP proxy: it answers an agent's permission requests, and passes all else through as it was written.
//!
//! Every permission request gets one reply, and none reaches the editor.

mod calls;
mod permission;
mod sessions;

use std::io;
use std::sync::{Arc, Mutex};

use sayso_client::Client;
use sayso_client::proto::CheckRequest;
use tokio::process::ChildStdout;
use tokio::time::timeout;

use self::sessions::Sessions;
use crate::proxy::gate::{Gate, Work};
use crate::proxy::lines::{Reader, Writer};
use crate::proxy::message::{Message, Parcel};
use crate::proxy::object::Object;
use crate::proxy::process::{GRACE, Process};
use crate::proxy::{lock, warn};

const PERMISSION: &str = "session/request_permission";

struct Proxy {
    gate: Gate,
    context: CheckRequest,
    editor: Writer,
    agent: Writer,
    sessions: Mutex<Sessions>,
}

/// Runs the agent until it or the editor leaves, or until `stop`. Gives the exit code.
pub async fn serve(
    client: Client,
    agent: &[String],
    mut context: CheckRequest,
    stop: impl Future<Output = ()>,
) -> io::Result<i32> {
    if context.origin.is_empty() && context.routine.is_empty() {
        context.origin = "direct".into();
    }
    let (process, output) = Process::start(agent, PERMISSION)?;
    let ((editor, writing), gate) =
        (Writer::new(tokio::io::stdout()), Gate { client, work: Work::default() });
    gate.warn_of_a_wrong_key();
    let proxy =
        Arc::new(Proxy { gate, context, editor, agent: process.input.clone(), sessions: Mutex::default() });
    let relaying = Work::default();
    relaying.spawn(proxy.clone().relay_agent(output));
    let agent_left = tokio::select! {
        () = relaying.done() => true,
        () = proxy.relay_editor() => false,
        () = stop => false,
    };
    lock(&proxy.sessions).cancel_all();
    proxy.gate.work.finish().await;
    let status = process.stop().await?;
    let flushing = async {
        relaying.done().await;
        proxy.editor.close().await;
        writing.await
    };
    _ = timeout(GRACE, flushing).await;
    // Calls whose end was not seen are reported now.
    drop(std::mem::take(&mut *lock(&proxy.sessions)));
    proxy.gate.work.finish().await;
    Ok(status.code().unwrap_or(agent_left.into()))
}

impl Proxy {
    async fn relay_editor(&self) {
        let mut input = Reader::new(tokio::io::stdin(), PERMISSION);
        while let Some(parcel) = input.next().await {
            let passes = |message: Message| {
                lock(&self.sessions).hear_editor(&message);
                Some(message)
            };
            relay(parcel, &self.editor, &self.agent, passes).await;
        }
    }

    async fn relay_agent(self: Arc<Self>, mut output: Reader<ChildStdout>) {
        while let Some(parcel) = output.next().await {
            let passes = |message: Message| {
                if message.is(PERMISSION) {
                    self.take(message);
                    return None;
                }
                lock(&self.sessions).hear_agent(&message).then_some(message)
            };
            relay(parcel, &self.agent, &self.editor, passes).await;
        }
    }
}

/// Sends on what `passes` gives back, as a batch if it came as one. What is no message goes back as an error.
async fn relay(parcel: Parcel, from: &Writer, to: &Writer, passes: impl Fn(Message) -> Option<Message>) {
    let (is_batch, mut passed) = (matches!(parcel, Parcel::Batch(_)), Vec::new());
    for item in parcel.items() {
        match item {
            Ok(message) => passed.extend(passes(message)),
            Err(invalid) if invalid.id.is_some() => _ = from.send(invalid.reply().text).await,
            Err(invalid) => warn(format_args!("a line was not passed on: {}", invalid.cause)),
        }
    }
    if is_batch && !passed.is_empty() {
        passed =
            vec![Message::batch(&passed.into_iter().map(|message| message.members).collect::<Vec<Object>>())];
    }
    for message in passed {
        to.send(message.text).await;
    }
}
