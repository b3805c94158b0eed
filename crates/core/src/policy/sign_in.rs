//! The policy's `sign_in`: an OpenID Connect provider, and what its groups mean here.

use std::collections::{BTreeMap, BTreeSet};

use super::format;
use super::model::Role;
use super::values::{entries, name, texts};
use crate::Name;
use crate::yaml::Problem;

#[derive(Clone, Debug)]
pub struct SignIn {
    pub issuer: String,
    pub client_id: String,
    /// Asked for beside `openid` and `email`.
    pub scopes: Vec<Name>,
    pub groups_claim: String,
    /// By the provider's group, or `*`. No role in it is `owner`.
    mapping: BTreeMap<Name, (Option<Role>, Vec<Name>)>,
}

impl SignIn {
    pub(super) fn compile(written: &format::SignIn) -> Result<SignIn, Problem> {
        if !["https://", "http://"].iter().any(|scheme| written.issuer.starts_with(scheme)) {
            return Err(Problem::new("write the issuer's URL, such as https://id.example").under("issuer"));
        }
        Ok(SignIn {
            issuer: written.issuer.to_string(),
            client_id: written.client_id.to_string(),
            scopes: texts("scopes", &written.scopes, name)?.unwrap_or_default(),
            groups_claim: written.groups_claim.as_deref().unwrap_or("groups").to_owned(),
            mapping: entries("mapping", &written.mapping, |group, given| {
                if given.role == Some(Role::Owner) {
                    return Err(Problem::new("signing in never makes an owner; use `admin`").under("role"));
                }
                Ok((group, (given.role, texts("groups", &given.groups, name)?.unwrap_or_default())))
            })?,
        })
    }

    /// The highest role, and all the groups, that these groups of the provider's give.
    pub(crate) fn standing(&self, theirs: &[String]) -> (Option<Role>, BTreeSet<Name>) {
        let given =
            theirs.iter().map(String::as_str).chain(["*"]).filter_map(|group| self.mapping.get(group));
        let role = given.clone().filter_map(|(role, _)| *role).max();
        (role, given.flat_map(|(_, groups)| groups).cloned().collect())
    }

    pub(crate) fn gives_roles(&self) -> bool {
        self.mapping.values().any(|(role, _)| role.is_some())
    }

    pub(crate) fn gives_group(&self, group: &Name) -> bool {
        self.mapping.values().any(|(_, groups)| groups.contains(group))
    }
}
