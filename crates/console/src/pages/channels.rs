//! The tenant's channels. Each kind's form comes from the settings that it declares.

use maud::{Html, html};
use sayso_client::proto::{
    Channel, ChannelKind, ConnectChannelRequest, DisconnectChannelRequest, ListChannelsRequest,
    PairChannelRequest, TestChannelRequest,
};

use crate::layout::{self, Section, empty, heading, panel, table};
use crate::problem::{Problem, Result};
use crate::show::{chips, text};
use crate::visit::Visit;
use crate::web::done;

const PATH: &str = "/channels";

pub async fn page(visit: Visit) -> Result {
    render(&visit, Html::default()).await
}

async fn render(visit: &Visit, notice: Html) -> Result {
    let listed = visit.client.list_channels(ListChannelsRequest {}).await?;
    let is_owner = visit.caller.role == "owner";
    let rows = listed.channels.iter().map(|channel| row(visit, channel, is_owner));
    let body = html! {
        (heading("Channels", "Where cards reach people, and answers come back from.", html! {}))
        (notice)
        @if listed.channels.is_empty() {
            (empty("No channels yet", html! {
                @if is_owner { "Connect one below, and cards will reach people where they are." }
                @else { "An owner can connect one." }
            }))
        } @else {
            (panel("Connected", table(["Channel", "To", "State", ""], rows, "")))
        }
        @if is_owner { (panel("Connect a channel", html! { @for kind in &listed.kinds { (form(visit, kind)) } })) }
    };
    Ok(layout::page(visit, Section::Channels, "Channels", body))
}

fn row(visit: &Visit, channel: &Channel, is_owner: bool) -> [Html; 4] {
    let place = channel.settings.get("url").or(channel.settings.get("channel"));
    let buttons = html! { p.buttons {
        @if channel.pairs { button name="change" value="pair" { "Pair my account" } }
        @if is_owner {
            button name="change" value="test" { "Send a test" }
            button.danger name="change" value="disconnect" { "Disconnect" }
        }
    } };
    [
        html! { b { (channel.name) } @if channel.name != channel.kind { " " small { (channel.kind) } } },
        html! { @if let Some(place) = place { code { (text(place)) } } @else { (chips(&channel.people)) } },
        html! {
            @if channel.problem.is_empty() { span.badge.good { "connected" } }
            @else { span.badge.bad { "failing" } " " small { (text(&channel.problem)) } }
        },
        visit.control(PATH, &[("name", &channel.name)], buttons),
    ]
}

/// After a refusal it keeps what was typed, but for the secrets.
fn form(visit: &Visit, kind: &ChannelKind) -> Html {
    let was_sent = visit.fields.get("kind") == kind.name;
    let typed = |name: &str| if was_sent { visit.fields.get(name) } else { "" };
    let fields = html! {
        p.muted { (kind.about) "." }
        @for setting in &kind.settings {
            @let name = format!("setting.{}", setting.name);
            label {
                span { code { (setting.name) } " " (setting.help) }
                input name=(name) type=(if setting.secret { "password" } else { "text" })
                    value=(if setting.secret { "" } else { typed(&name) })
                    placeholder=(setting.default_value) required[setting.required] autocomplete="off";
            }
        }
        label {
            span { code { "name" } " Under one that is taken, that channel’s settings are replaced" }
            input name="name" value=(typed("name")) placeholder=(kind.name) autocomplete="off";
        }
        p { button.primary { "Connect " (kind.name) } }
    };
    html! {
        details open[was_sent] {
            summary.sentence { (kind.name) }
            (visit.form(PATH, &[("change", "connect"), ("kind", &kind.name)], fields))
        }
    }
}

pub async fn change(visit: Visit) -> Result {
    match carry_out(&visit).await {
        Err(problem) if problem.status.is_client_error() => {
            let mut response = render(&visit, problem.notice()).await?;
            *response.status_mut() = problem.status;
            Ok(response)
        }
        other => other,
    }
}

async fn carry_out(visit: &Visit) -> Result {
    let (client, name, person) = (&visit.client, visit.fields.get("name").trim().to_owned(), String::new());
    let notice = match visit.fields.get("change") {
        "connect" => connect(visit, name).await?,
        "pair" => {
            let link = client.pair_channel(PairChannelRequest { name, person }).await?.link;
            let body = html! {
                p { a #pairing href=(link) rel="noreferrer" { (text(&link)) } }
                p.muted { "Whoever opens it answers as you. It works once, within 15 minutes." }
            };
            panel("Open this link to pair your account", body)
        }
        "test" => {
            client.test_channel(TestChannelRequest { name, person }).await?;
            return Ok(done(PATH, "tested"));
        }
        "disconnect" => {
            client.disconnect_channel(DisconnectChannelRequest { name, person }).await?;
            return Ok(done(PATH, "disconnected"));
        }
        _ => return Err(Problem::invalid("This form is not known. Load the page again.")),
    };
    render(visit, notice).await
}

async fn connect(visit: &Visit, name: String) -> Result<Html> {
    let (kind, kinds) =
        (visit.fields.get("kind"), visit.client.list_channels(ListChannelsRequest {}).await?.kinds);
    let declared = kinds.into_iter().filter(|each| each.name == kind).flat_map(|kind| kind.settings);
    let settings = declared
        .map(|setting| (setting.name.clone(), visit.fields.get(&format!("setting.{}", setting.name)).into()));
    let request = ConnectChannelRequest { kind: kind.into(), name, settings: settings.collect() };
    let connected = visit.client.connect_channel(request).await?;
    let secret = html! {
        pre #secret .terminal { (connected.secret) }
        p.muted { "Copy it now. It is not shown again." }
    };
    Ok(html! {
        p.notice.good role="status" { "It is connected. " (text(&connected.advice)) }
        @if !connected.secret.is_empty() { (panel("Its signing secret", secret)) }
    })
}
