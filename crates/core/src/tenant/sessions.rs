//! Sessions, and the one-time links and sign-ins that make them.
//!
//! Both are a person's keys with an expiry. Each new one drops those that have ended, and a person
//! holds only so many, so they cannot pile up.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keys::{Holder, Key, KeyHash};
use super::versions::Author;
use super::{Actor, Caller, Change, Tenant};
use crate::event::{Detail, Event, Kind};
use crate::policy::{Role, SignIn};
use crate::{Name, Rejection, Result};

const LINK_LIFE: Duration = Duration::from_secs(10 * 60);
const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
/// Of one person, for links and for sessions each. The oldest gives way.
const HELD_MAX: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    #[default]
    Lasting,
    /// Good only for one exchange.
    Link,
    Session,
}

/// What an identity provider has vouched for.
#[derive(Clone, Debug)]
pub struct Vouched {
    pub issuer: String,
    pub client_id: String,
    /// Verified.
    pub email: String,
    pub groups: Vec<String>,
}

impl Tenant {
    /// Makes a link for the person who called with the key `maker`.
    pub fn create_link(&mut self, caller: &Caller, maker: KeyHash, link: KeyHash) -> Result<Key> {
        let is_lasting = self.key(maker).is_some_and(|key| key.purpose == Purpose::Lasting);
        if caller.person().is_none() || !is_lasting {
            return Err(self.refuse(caller, "CreateLink", "only a person's lasting key makes a link"));
        }
        Ok(self.issue(caller, Purpose::Link, link, Some(maker), "it is a link to the console"))
    }

    pub fn redeem_link(&mut self, link: KeyHash, session: KeyHash) -> Result<Key> {
        let link = self.key(link).filter(|key| key.purpose == Purpose::Link).cloned();
        let Some(link @ Key { holder: Holder::Person(person), .. }) = &link else {
            return Err(Rejection::Unauthenticated
                .because("this link was used already or has expired; `sayso console` prints a new one"));
        };
        self.save_key(Key { expires_at: Some(self.now), ..link.clone() });
        let caller = Caller { key: Some(link.id.clone()), ..Actor::Person(person.clone()).into() };
        Ok(self.issue(&caller, Purpose::Session, session, link.maker, "it is a session, from a link"))
    }

    pub fn end_session(&mut self, caller: &Caller, session: KeyHash) -> Result<()> {
        let key = self.key(session).filter(|key| key.purpose == Purpose::Session).cloned();
        let key =
            key.ok_or_else(|| Rejection::Invalid.because("this key is no session; revoke it instead"))?;
        self.log_key(Kind::KeyRevoked, &key, Some(caller), Some("its person signed out".into()));
        self.save_key(Key { expires_at: Some(self.now), ..key });
        Ok(())
    }

    /// Adds or updates the person, as a version of the policy, and makes their session.
    pub fn sign_in(&mut self, vouched: &Vouched, session: KeyHash) -> Result<Key> {
        let policy = self.policy.clone();
        let sign_in = (policy.sign_in.as_ref())
            .filter(|sign_in| sign_in.issuer == vouched.issuer && sign_in.client_id == vouched.client_id)
            .ok_or_else(|| Rejection::Stale.because("the provider was changed meanwhile; sign in again"))?;
        let (name, entry) = match self.admit(sign_in, vouched) {
            Ok(admitted) => admitted,
            Err(cause) => {
                let event = Event {
                    kind: Kind::AccessRefused,
                    refusal: Some(Rejection::Forbidden),
                    subject: Some("FinishSignIn".into()),
                    cause: Some(cause.into()),
                    ..Event::default()
                };
                self.log(event, Detail::of_note(&Some(vouched.email.as_str().into())));
                return Err(
                    Rejection::Forbidden.because(format!("{} cannot sign in: {cause}", vouched.email))
                );
            }
        };
        let caller = Caller::from(Actor::Person(name.clone()));
        let patch = json!({"people": {name.as_str(): entry}});
        let prepared = self.read_change(&Change::Patch(patch.to_string()), &name)?;
        let event = Event { cause: Some("they signed in".into()), ..caller.event(Kind::PolicyApplied) };
        self.install(prepared, Author { person: Some(name), ..Author::default() }, event);
        Ok(self.issue(&caller, Purpose::Session, session, None, "it is a session, from a sign-in"))
    }

    /// Who it is, and what changes of their entry under `people`.
    fn admit(&self, sign_in: &SignIn, vouched: &Vouched) -> std::result::Result<(Name, Value), &'static str> {
        let email = vouched.email.to_ascii_lowercase();
        let mut found = self.policy.people.iter().filter(|(name, _)| {
            let written = self.policy.document["people"][name.as_str()]["email"].as_str();
            written.is_some_and(|written| written.trim().eq_ignore_ascii_case(&email))
        });
        let (role, mut groups) = sign_in.standing(&vouched.groups);
        const UNMAPPED: &str = "none of their groups at the provider gives a role here";
        let (name, person) = match (found.next(), found.next()) {
            (Some(only), None) => only,
            (Some(_), Some(_)) => return Err("several people have this address"),
            // A joiner is named by the whole address, so that they inherit nothing of a namesake who left.
            _ if self.policy.people.contains_key(email.as_str()) => {
                return Err("somebody else has this name");
            }
            _ => {
                let groups = (!groups.is_empty()).then_some(groups);
                let entry = json!({"role": role.ok_or(UNMAPPED)?, "email": email, "groups": groups});
                return Ok((email.into(), entry));
            }
        };
        if person.disabled {
            return Err("this person is disabled");
        }
        let mut entry = json!({});
        if person.role != Role::Owner && sign_in.gives_roles() {
            entry["role"] = json!(role.ok_or(UNMAPPED)?);
        }
        groups.extend(person.groups.iter().filter(|group| !sign_in.gives_group(group)).cloned());
        if groups != person.groups.iter().cloned().collect() {
            entry["groups"] = json!(groups);
        }
        Ok((name.clone(), entry))
    }

    /// The provider's client secret, as the server sealed it.
    pub fn client_secret(&self) -> Option<&str> {
        self.head.client_secret.as_deref()
    }

    pub fn set_client_secret(&mut self, caller: &Caller, sealed: Option<String>) {
        let kind = if sealed.is_some() { Kind::KeyCreated } else { Kind::KeyRevoked };
        self.head.client_secret = sealed;
        self.save_head();
        self.log(Event { subject: Some("client_secret".into()), ..caller.event(kind) }, Detail::default());
    }

    /// Ends the links and sessions of people who are disabled, so that enabling them revives none.
    pub(super) fn end_sessions_of_the_disabled(&mut self) {
        let is_disabled = |name| self.policy.people.get(name).is_some_and(|person| person.disabled);
        let ended = self.keys.values().filter(|key| {
            key.purpose != Purpose::Lasting
                && matches!(&key.holder, Holder::Person(name) if is_disabled(name))
        });
        for key in ended.cloned().collect::<Vec<_>>() {
            self.log_key(Kind::KeyRevoked, &key, None, Some("its person was disabled".into()));
            self.save_key(Key { expires_at: Some(self.now), ..key });
        }
    }

    fn issue(
        &mut self,
        caller: &Caller,
        purpose: Purpose,
        hash: KeyHash,
        maker: Option<KeyHash>,
        cause: &str,
    ) -> Key {
        let holder = Holder::Person(caller.person().cloned().unwrap_or_default());
        let (mut held, mut ended): (Vec<&Key>, Vec<&Key>) =
            self.keys.values().partition(|key| self.key(key.hash).is_some());
        held.retain(|key| key.purpose == purpose && key.holder == holder);
        held.sort_unstable_by_key(|key| (key.id.len(), &key.id));
        ended.extend(held.into_iter().rev().skip(HELD_MAX - 1));
        for key in ended.into_iter().cloned().collect::<Vec<_>>() {
            self.save_key(Key { expires_at: Some(self.now), ..key });
        }
        let life = if purpose == Purpose::Link { LINK_LIFE } else { SESSION_LIFE };
        let key = Key { expires_at: Some(self.now + life), purpose, maker, ..self.new_key(holder, hash) };
        self.log_key(Kind::KeyCreated, &key, Some(caller), Some(cause.into()));
        self.save_key(key.clone());
        key
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tenant::Setup;
    use crate::time::Time;

    const POLICY: &str = "
people:
  olivia: {role: owner, email: Olivia@acme.example}
  maya: {role: admin, groups: [finance, choir], email: maya@acme.example}
  gone: {role: member, email: gone@acme.example, disabled: true}
sign_in:
  issuer: https://id.example
  client_id: sayso
  mapping: {staff: {role: member}, it: {role: admin}, money: {groups: [finance]}}";

    fn tenant() -> Tenant {
        let setup = Setup { hash_key: [1; 32], seed: [2; 32], limits: Default::default() };
        Tenant::create(setup, Some(POLICY), Time(0)).unwrap()
    }

    fn link(tenant: &mut Tenant, maker: &str, code: &str) -> Result<Key> {
        let caller = tenant.authenticate(KeyHash::of(maker), None)?;
        tenant.create_link(&caller, KeyHash::of(maker), KeyHash::of(code))
    }

    #[test]
    fn a_link_works_once_and_its_session_ends_with_its_maker() {
        let (mut tenant, hash) = (tenant(), KeyHash::of);
        let maker = tenant.create_key(None, Holder::Person("maya".into()), hash("key")).unwrap();
        link(&mut tenant, "key", "code").unwrap();
        assert!(tenant.authenticate(hash("code"), None).is_err());
        assert!(tenant.redeem_link(hash("key"), hash("session")).is_err());
        tenant.redeem_link(hash("code"), hash("session")).unwrap();
        assert!(tenant.redeem_link(hash("code"), hash("second")).is_err());
        assert!(link(&mut tenant, "session", "longer").is_err());
        let caller = tenant.authenticate(hash("session"), None).unwrap();
        assert_eq!(tenant.keys(&caller).len(), 1);
        tenant.revoke_key(&caller, &maker.id, Duration::ZERO).unwrap();
        assert!(tenant.authenticate(hash("session"), None).is_err());
    }

    #[test]
    fn links_expire_and_do_not_pile_up() {
        let mut tenant = tenant();
        tenant.create_key(None, Holder::Person("maya".into()), KeyHash::of("key")).unwrap();
        (0..100).for_each(|code| _ = link(&mut tenant, "key", &code.to_string()).unwrap());
        assert_eq!(tenant.keys.len(), 1 + HELD_MAX);
        let late = |tenant: &mut Tenant| tenant.redeem_link(KeyHash::of("99"), KeyHash::of("session"));
        assert!(tenant.handle(Time(0) + LINK_LIFE, late).is_err());
        link(&mut tenant, "key", "fresh").unwrap();
        assert_eq!(tenant.keys.len(), 2);
    }

    #[test]
    fn a_sign_in_follows_the_mapping_and_leaves_owners_be() {
        let cases = [
            ("New@acme.example", "staff money", Some("person:new@acme.example member finance")),
            ("new@acme.example", "staff it owner", Some("person:new@acme.example admin ")),
            ("new@acme.example", "money", None),
            ("maya@acme.example", "staff", Some("person:maya member choir")),
            ("maya@acme.example", "", None),
            ("olivia@acme.example", "staff", Some("person:olivia owner ")),
            ("gone@acme.example", "staff", None),
        ];
        for (email, groups, want) in cases {
            let (mut tenant, groups) = (tenant(), groups.split(' ').map(String::from).collect());
            let (issuer, client_id) = ("https://id.example".into(), "sayso".into());
            let vouched = Vouched { issuer, client_id, email: email.into(), groups };
            let got = tenant.sign_in(&vouched, KeyHash::of("session")).ok().map(|key| {
                let person = &tenant.policy.people[&key.holder.to_string()["person:".len()..]];
                format!("{} {} {}", key.holder, person.role, person.groups.join(","))
            });
            assert_eq!(got.as_deref(), want, "{email}");
        }
    }
}
