//! Which kind of caller may use which RPC. The table is `access.csv`; casbin answers each pair once, at start.

use casbin::{CoreApi, DefaultModel, Enforcer, StringAdapter};
use sayso_core::policy::Role;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

const MODEL: &str = "
[request_definition]
r = caller, rpc
[policy_definition]
p = caller, rpc
[role_definition]
g = _, _
[policy_effect]
e = some(where (p.eft == allow))
[matchers]
m = r.rpc == p.rpc && g(r.caller, p.caller)";

#[derive(Clone, Copy, Debug, EnumIter, IntoStaticStr)]
pub enum Rpc {
    Check,
    CheckMany,
    Propose,
    Report,
    Cancel,
    EndTask,
    Explain,
    GetCard,
    ListCards,
    ListInbox,
    Watch,
    Answer,
    Reopen,
    GetPolicy,
    Apply,
    ListVersions,
    ListGrants,
    RevokeGrant,
    ListBudgets,
    Backtest,
    ListSuggestions,
    DismissSuggestion,
    GetObservations,
    ListTightenings,
    GetScenario,
    ListEvents,
    Export,
    GetCheckpoint,
    Prove,
    Erase,
    CreateTenant,
    ListTenants,
    DeleteTenant,
    GetCaller,
    CreateKey,
    ListKeys,
    RevokeKey,
    ListChannels,
    ConnectChannel,
    DisconnectChannel,
    TestChannel,
    PairChannel,
    LoadChannel,
    ReadChanges,
    GetDeliveries,
    SaveProgress,
    Identify,
    RefuseStranger,
    FinishPairing,
    CreateLink,
    EndSession,
    SetClientSecret,
}

#[derive(Clone, Copy, Debug, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Agent,
    Viewer,
    Member,
    Admin,
    Owner,
    Operator,
    Channel,
}

impl From<Role> for Kind {
    fn from(role: Role) -> Kind {
        match role {
            Role::Viewer => Kind::Viewer,
            Role::Member => Kind::Member,
            Role::Admin => Kind::Admin,
            Role::Owner => Kind::Owner,
        }
    }
}

/// For each RPC, the kinds of caller that may use it.
pub struct Access(Vec<Permitted>);

#[derive(Clone, Copy, Default)]
pub struct Permitted(u8);

impl Permitted {
    pub fn includes(self, kind: Kind) -> bool {
        self.0 >> kind as u8 & 1 == 1
    }
}

impl Access {
    pub async fn load() -> casbin::Result<Access> {
        let table = StringAdapter::new(include_str!("access.csv"));
        let enforcer = Enforcer::new(DefaultModel::from_str(MODEL).await?, table).await?;
        let permitted = |rpc: Rpc| {
            Kind::iter().try_fold(Permitted::default(), |Permitted(kinds), kind| {
                let allowed = enforcer.enforce((<&str>::from(kind), <&str>::from(rpc)))?;
                Ok(Permitted(kinds | u8::from(allowed) << kind as u8))
            })
        };
        Rpc::iter().map(permitted).collect::<casbin::Result<_>>().map(Access)
    }

    pub fn to(&self, rpc: Rpc) -> Permitted {
        self.0.get(rpc as usize).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn roles_inherit_and_nobody_else_gets_in() {
        let access = Access::load().await.unwrap();
        let kinds = |rpc| {
            Kind::iter()
                .filter(|kind| access.to(rpc).includes(*kind))
                .map(<&str>::from)
                .collect::<Vec<_>>()
                .join(" ")
        };
        let cases = [
            (Rpc::Check, "agent"),
            (Rpc::Apply, "agent viewer member admin owner"),
            (Rpc::Watch, "viewer member admin owner"),
            (Rpc::Answer, "member admin owner"),
            (Rpc::Export, "viewer admin owner"),
            (Rpc::Erase, "owner"),
            (Rpc::CreateTenant, "operator"),
        ];
        for (rpc, want) in cases {
            assert_eq!(kinds(rpc), want, "{rpc:?}");
        }
        assert!(Rpc::iter().all(|rpc| !kinds(rpc).is_empty()), "an RPC is missing from the table");
    }
}
