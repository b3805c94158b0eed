//! Signing in and out. The server checks links and providers; these pages carry them and keep the cookie.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::REFRESH;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use maud::{Html, html};
use sayso_client::proto::{
    BeginSignInRequest, EndSessionRequest, FinishSignInRequest, GetVisitorKeyRequest, NO_KEY,
    RedeemLinkRequest, Session,
};
use sayso_client::{Client, Code};

use crate::layout::bare;
use crate::problem::{Problem, Result};
use crate::visit::{SESSION_COOKIE, Visit};
use crate::web::{self, Fields, set_cookie};

pub const CALLBACK: &str = "/sign-in/callback";
/// Holds a sign-in that is under way, so that only the browser that began it can finish it.
const TICKET_COOKIE: &str = "sayso_sign_in";
const TICKET_SECONDS: i64 = 600;

pub async fn page(fields: Fields) -> Response {
    form(&fields, Html::default())
}

fn form(fields: &Fields, notice: Html) -> Response {
    let tenant = Some(fields.get("tenant")).filter(|name| !name.is_empty()).unwrap_or("default");
    let body = html! {
        (notice)
        form method="post" action="/sign-in" {
            input type="hidden" name="next" value=(fields.get("next"));
            label { "Tenant" input name="tenant" value=(tenant) required autocapitalize="none"; }
            button.primary { "Continue with single sign-on" }
        }
        p.muted { "Or run " code { "sayso console" } " in a terminal, and open the link that it prints." }
    };
    bare("Sign in", body)
}

fn refused(fields: &Fields, problem: Problem) -> Response {
    (problem.status, form(fields, problem.notice())).into_response()
}

/// A preview or a scanner that opens the link does not use it up.
pub async fn link(fields: Fields) -> Response {
    let body = html! {
        p.muted { "This link signs you in once, in this browser." }
        form method="post" action="/link" {
            input type="hidden" name="code" value=(fields.get("code"));
            button.primary autofocus { "Open the console" }
        }
    };
    bare("Welcome", body)
}

pub async fn redeem(State(client): State<Client>, headers: HeaderMap, fields: Fields) -> Response {
    let redeemed = async { client.with_key(fields.get("code"))?.redeem_link(RedeemLinkRequest {}).await };
    match redeemed.await {
        Ok(redeemed) => enter(&headers, redeemed.session.unwrap_or_default(), "/"),
        Err(error) => refused(&fields, error.into()),
    }
}

pub async fn begin(State(client): State<Client>, headers: HeaderMap, fields: Fields) -> Response {
    let beginning = async {
        let tenant = fields.get("tenant").trim().to_owned();
        let key = client.with_key(NO_KEY)?.get_visitor_key(GetVisitorKeyRequest { tenant }).await?.key;
        let redirect_url = format!("{}{CALLBACK}", web::text(&headers, "origin").unwrap_or_default());
        let begun = client.with_key(&key)?.begin_sign_in(BeginSignInRequest { redirect_url }).await?;
        let kept = [
            ("key", key.as_str()),
            ("ticket", &begun.ticket),
            ("tenant", fields.get("tenant")),
            ("next", fields.get("next")),
        ];
        let cookie = set_cookie(&headers, TICKET_COOKIE, &web::encode(kept), TICKET_SECONDS);
        // The page's policy lets no form lead to another site, so this is a page that moves on, not a redirect.
        let page =
            bare("Signing in", html! { a.button.primary href=(begun.url) { "Continue to your provider" } });
        Result::Ok(([cookie, (REFRESH, format!("0; url={}", begun.url))], page).into_response())
    };
    beginning.await.unwrap_or_else(|problem| refused(&fields, problem))
}

pub async fn callback(fields: Fields) -> Response {
    if fields.get("code").is_empty() {
        return refused(
            &fields,
            Problem::invalid("Your provider did not sign you in. Try again, or ask its administrator."),
        );
    }
    let body = html! {
        form method="post" action=(CALLBACK) data-submit {
            @for name in ["code", "state"] { input type="hidden" name=(name) value=(fields.get(name)); }
            button.primary { "Open the console" }
        }
    };
    bare("Signing in", body)
}

pub async fn finish(State(client): State<Client>, headers: HeaderMap, fields: Fields) -> Response {
    let kept = Fields::parse(web::cookie(&headers, TICKET_COOKIE).unwrap_or_default().as_bytes());
    let Ok(visitor) = client.with_key(kept.get("key")) else {
        return refused(
            &kept,
            Problem::invalid("This sign-in was not begun in this browser, or took too long. Start again."),
        );
    };
    let (ticket, state, code) =
        (kept.get("ticket").into(), fields.get("state").into(), fields.get("code").into());
    let is_card = |path: &&str| {
        path.strip_prefix("/cards/").is_some_and(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    };
    let next = Some(kept.get("next")).filter(is_card).unwrap_or("/");
    match visitor.finish_sign_in(FinishSignInRequest { ticket, state, code }).await {
        Ok(finished) => enter(&headers, finished.session.unwrap_or_default(), next),
        Err(error) => refused(&kept, error.into()),
    }
}

fn enter(request: &HeaderMap, session: Session, next: &str) -> Response {
    let seconds = session.expire_time.map_or(0, |end| end.seconds - jiff::Timestamp::now().as_second());
    let cookies = [
        set_cookie(request, SESSION_COOKIE, &session.secret, seconds),
        set_cookie(request, TICKET_COOKIE, "", 0),
    ];
    (AppendHeaders(cookies), Redirect::to(next)).into_response()
}

pub async fn sign_out(headers: HeaderMap, visit: Visit) -> Result {
    match visit.client.end_session(EndSessionRequest {}).await {
        Err(error) if error.code() != Code::Unauthenticated => Err(error.into()),
        _ => Ok(([set_cookie(&headers, SESSION_COOKIE, "", 0)], Redirect::to("/sign-in")).into_response()),
    }
}
