//! HTTP's plumbing: the headers on every reply, forms, cookies, and the refusal of other sites' requests.

use axum::extract::{FromRequest, Request};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use crate::problem::{Problem, Result};

/// For somebody who is not signed in.
const SMALL_FORM_BYTES_MAX: usize = 32 << 10;

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn guard(request: Request, next: Next) -> Response {
    let mut response = match matches!(*request.method(), Method::GET | Method::HEAD) || is_from_here(&request)
    {
        true => next.run(request).await,
        false => Problem::forged().into_response(),
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// A browser says where a request came from in one of two headers. Another port of this host is another place.
fn is_from_here(request: &Request) -> bool {
    let headers = request.headers();
    let host = request.uri().authority().map(|authority| authority.as_str()).or(text(headers, "host"));
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, from)| Some(from) == host),
        (None, None) => true,
    }
}

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines =
        headers.get_all(header::COOKIE).iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    lines.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

/// A `Set-Cookie` header in reply to a form. It is `Secure` if the form's page was, whoever provided its TLS.
pub fn set_cookie(request: &HeaderMap, name: &str, value: &str, seconds: i64) -> (HeaderName, String) {
    let is_secure = text(request, "origin").is_some_and(|origin| origin.starts_with("https:"));
    let secure = if is_secure { "; Secure" } else { "" };
    (header::SET_COOKIE, format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))
}

/// The path with those of the fields that are not empty.
pub fn url<'a>(path: &str, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    match encode(fields.into_iter().filter(|(_, value)| !value.is_empty())) {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }),
    }
}

pub fn encode<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

/// Goes on to a page that says what was done. [`crate::layout`] has the words for `what`.
pub fn done(path: &str, what: &str) -> Response {
    Redirect::to(&url(path, [("done", what)])).into_response()
}

/// The query of a GET, or the form of a POST.
#[derive(Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(bytes: &[u8]) -> Fields {
        // A form sends every line break as CR LF.
        let field =
            |(name, value): (_, std::borrow::Cow<str>)| (String::from(name), value.replace("\r\n", "\n"));
        Fields(form_urlencoded::parse(bytes).map(field).collect())
    }

    pub async fn read(request: Request, bytes_max: usize) -> Result<Fields> {
        if request.method() != Method::POST {
            return Ok(Fields::parse(request.uri().query().unwrap_or_default().as_bytes()));
        }
        let body = axum::body::to_bytes(request.into_body(), bytes_max).await.map_err(|_| {
            let message =
                format!("The form did not arrive whole, or is past the limit of {} KiB.", bytes_max >> 10);
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message)
        })?;
        Ok(Fields::parse(&body))
    }

    /// Empty if it is missing.
    pub fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(field, _)| field == name).map_or("", |(_, value)| value)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(field, _)| field == name).map(|(_, value)| value.as_str())
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Result<T> {
        self.get(name)
            .parse()
            .map_err(|_| Problem::invalid(format!("`{name}` is not a number. Load the page again.")))
    }
}

impl<S: Sync> FromRequest<S> for Fields {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Fields> {
        Fields::read(request, SMALL_FORM_BYTES_MAX).await
    }
}
