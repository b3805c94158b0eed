//! OpenID Connect's code flow with PKCE. Nothing counts unless it is in an ID token that was verified here.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use futures_util::future::BoxFuture;
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreProviderMetadata};
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, Scope, TokenResponse,
};
use sayso_core::Rejection;
use sayso_core::policy::SignIn;
use sayso_core::tenant::Vouched;
use sayso_core::time::{HOUR, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tonic::{Code, Status};

use crate::node::now;
use crate::status::{Result, rejected, status};

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// One sign-in under way. The browser holds it, sealed.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    issuer: String,
    redirect_url: RedirectUrl,
    state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    ends_at: Time,
}

pub struct Provider {
    pub settings: SignIn,
    pub secret: Option<String>,
    pub guard: sayso_destination::Guard,
}

impl Provider {
    /// Where to send the browser, and what it must bring back.
    pub async fn begin(&self, redirect_url: String) -> Result<(String, Ticket)> {
        let redirect_url = RedirectUrl::new(redirect_url)
            .map_err(|_| rejected(Rejection::Invalid, "redirect_url: it is not a URL"))?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes = self.settings.scopes.iter().map(|scope| scope.as_str()).chain(["email"]);
        let (url, state, nonce) = (self.client(redirect_url.clone()).await?)
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(scopes.map(|scope| Scope::new(scope.to_owned())))
            .set_pkce_challenge(challenge)
            .url();
        if !matches!(url.scheme(), "http" | "https") {
            return Err(failed(std::io::Error::other("its authorization endpoint is not a web address")));
        }
        let (issuer, state, ends_at) = (self.settings.issuer.clone(), state.into_secret(), now() + HOUR / 6);
        Ok((url.into(), Ticket { issuer, redirect_url, state, nonce, verifier, ends_at }))
    }

    pub async fn finish(&self, ticket: Ticket, state: &str, code: String) -> Result<Vouched> {
        if ticket.state != state || ticket.ends_at <= now() || ticket.issuer != self.settings.issuer {
            return Err(not_begun());
        }
        let (client, http) = (self.client(ticket.redirect_url).await?, self.http());
        let exchange = client.exchange_code(AuthorizationCode::new(code)).map_err(failed)?;
        let tokens =
            exchange.set_pkce_verifier(ticket.verifier).request_async(&http).await.map_err(failed)?;
        let token = tokens.id_token().ok_or_else(|| failed(std::io::Error::other("it sent no ID token")))?;
        let claims = token.claims(&client.id_token_verifier(), &ticket.nonce).map_err(failed)?;
        let email = claims.email().filter(|_| claims.email_verified() == Some(true)).ok_or_else(|| {
            rejected(
                Rejection::Forbidden,
                "the provider has no verified email address for you; verify it there",
            )
        })?;
        Ok(Vouched {
            issuer: ticket.issuer,
            client_id: self.settings.client_id.clone(),
            email: email.to_string(),
            groups: texts_claimed(&token.to_string(), &self.settings.groups_claim).unwrap_or_default(),
        })
    }

    async fn client(&self, redirect_url: RedirectUrl) -> Result<Client> {
        let (issuer, http) = (IssuerUrl::new(self.settings.issuer.clone()).map_err(failed)?, self.http());
        let metadata = CoreProviderMetadata::discover_async(issuer, &http).await.map_err(failed)?;
        let takes_basic = (metadata.token_endpoint_auth_methods_supported())
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let (id, secret) = (ClientId::new(self.settings.client_id.clone()), self.secret.clone());
        Ok(CoreClient::from_provider_metadata(metadata, id, secret.map(ClientSecret::new))
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(redirect_url))
    }

    fn http(&self) -> impl Fn(HttpRequest) -> BoxFuture<'static, std::io::Result<HttpResponse>> + use<> {
        let guard = self.guard.clone();
        move |request| {
            let guard = guard.clone();
            Box::pin(async move { guard.fetch(request).await })
        }
    }
}

/// A claim of a verified token that is one text or a list of them.
fn texts_claimed(token: &str, claim: &str) -> Option<Vec<String>> {
    let claims: Value = serde_json::from_slice(&BASE64.decode(token.split('.').nth(1)?).ok()?).ok()?;
    let values = claims[claim].as_array().map_or(std::slice::from_ref(&claims[claim]), Vec::as_slice);
    Some(values.iter().filter_map(Value::as_str).map(String::from).collect())
}

pub fn not_begun() -> Status {
    rejected(Rejection::Invalid, "this sign-in was not begun in this browser, or took too long; start again")
}

fn failed(error: impl std::error::Error) -> Status {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |&error| error.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    status(
        Code::FailedPrecondition,
        "provider",
        &format!("signing in with the provider failed: {}", causes.join(": ")),
    )
}
