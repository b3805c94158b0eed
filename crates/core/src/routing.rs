//! Which routes a card needs: the tenant's, the matters', and the defaults.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::facts::{Fact, Part};
use crate::panel::Panel;
use crate::path::Match;
use crate::policy::{Delegation, Effect, Escalation, Matter, Policy, Route, Seat, Sitter};
use crate::select::Matcher;
use crate::{Name, Reason};

/// A route as a card keeps it, whatever the policy says later.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Need {
    /// `[[requester, admin]]`, the default for work at home.
    RequesterOrAdmin,
    /// `[admin]`, the default for all else.
    Admin,
    /// `[owner]`, for a change of the policy.
    Owner,
    Matter(Matter),
    Route(Box<KeptRoute>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeptRoute {
    pub name: Name,
    pub seats: Vec<Seat>,
    pub escalate: Option<Escalation>,
    pub expires: Option<Duration>,
    pub self_approval: bool,
    pub note_required: bool,
}

impl Need {
    fn of(route: &Route) -> Need {
        Need::Route(Box::new(KeptRoute {
            name: route.name.clone(),
            seats: route.needs.clone(),
            escalate: route.escalate.clone(),
            expires: route.expires,
            self_approval: route.self_approval,
            note_required: route.note_required,
        }))
    }

    pub fn name(&self) -> &str {
        match self {
            Need::RequesterOrAdmin | Need::Admin => "default",
            Need::Owner => "policy",
            Need::Matter(matter) => matter.into(),
            Need::Route(route) => &route.name,
        }
    }

    pub fn route(&self) -> Option<&KeptRoute> {
        if let Need::Route(route) = self { Some(route) } else { None }
    }

    /// Its seats. `identity` has a second one only while `two_admins` says that somebody could take it.
    pub(crate) fn seats(&self, two_admins: impl FnOnce() -> bool) -> Vec<&[Sitter]> {
        match self {
            Need::RequesterOrAdmin => vec![&[Sitter::Requester, Sitter::Admin]],
            Need::Admin => vec![&[Sitter::Admin]],
            Need::Matter(Matter::Identity) if two_admins() => vec![&[Sitter::Owner], &[Sitter::Admin]],
            Need::Owner | Need::Matter(_) => vec![&[Sitter::Owner]],
            Need::Route(route) => route.seats.iter().map(Vec::as_slice).collect(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Routing {
    pub needs: Vec<Need>,
    /// All of the card's matters, also those that a route covers.
    pub matters: Vec<Matter>,
}

/// Gathers what the parts of one call need.
pub(crate) struct Router<'a> {
    policy: &'a Policy,
    /// Without the tenant's routes.
    routing: Routing,
    routes: BTreeMap<&'a Name, &'a Route>,
}

impl<'a> Router<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        Router { policy, routing: Routing::default(), routes: BTreeMap::new() }
    }

    /// Adds what a part needs that asked for `reasons`.
    pub fn add_part(&mut self, matcher: &Matcher, part: &Part, reasons: &[Reason]) {
        let (policy, routing) = (self.policy, &mut self.routing);
        let facts = matcher.subject.facts;
        let matching: Vec<&Route> = policy
            .routes
            .iter()
            .filter(|route| matcher.catches(&route.selector, part) != Match::No)
            .collect();
        let (asked, unread) = (|reason| reasons.contains(&reason), |fact| facts.unreadable.contains(&fact));
        let large =
            facts.amount.as_ref().is_some_and(|amount| amount.exceeds(&policy.thresholds.owner_spend));
        let matters = [
            (Matter::Spend, large || asked(Reason::Spend) || asked(Reason::Budget)),
            (Matter::Bulk, asked(Reason::Bulk) || unread(Fact::Count)),
            (Matter::Guarded, asked(Reason::Guarded) || unread(Fact::Recipients)),
            (Matter::Identity, part.effect == Effect::Identity),
        ];
        for (matter, _) in matters.into_iter().filter(|(_, holds)| *holds) {
            include(&mut routing.matters, matter);
            if !matching.iter().any(|route| route.covers.contains(&matter)) {
                include(&mut routing.needs, Need::Matter(matter));
            }
        }
        self.routes.extend(matching.iter().map(|route| (&route.name, *route)));
        if matching.is_empty() {
            let at_home = facts.is_local()
                || matches!(part.effect, Effect::Read | Effect::Secret | Effect::Handoff)
                || facts.internal && matches!(part.effect, Effect::Write | Effect::Delete);
            include(&mut routing.needs, if at_home { Need::RequesterOrAdmin } else { Need::Admin });
        }
    }

    pub fn finish(mut self) -> Routing {
        self.routing.needs.extend(self.routes.into_values().map(Need::of));
        self.routing.drop_defaults();
        self.routing
    }
}

impl Routing {
    pub(crate) fn merge(&mut self, other: &Routing) {
        other.matters.iter().for_each(|matter| include(&mut self.matters, *matter));
        let kept: HashSet<&Need> = self.needs.iter().collect();
        let added: Vec<Need> = other.needs.iter().filter(|need| !kept.contains(need)).cloned().collect();
        self.needs.extend(added);
        self.drop_defaults();
    }

    /// A card that needs a matter's seats needs no default ones.
    fn drop_defaults(&mut self) {
        if self.needs.iter().any(|need| matches!(need, Need::Matter(_))) {
            self.needs.retain(|need| !matches!(need, Need::RequesterOrAdmin | Need::Admin));
        }
    }

    /// The tenant's routes among its needs.
    pub fn routes(&self) -> impl Iterator<Item = &KeptRoute> {
        self.needs.iter().filter_map(Need::route)
    }

    /// Whether `delegation` covers each of its matters.
    pub(crate) fn is_covered_by(&self, delegation: &Delegation) -> bool {
        let capped = |matter: &Matter| *matter == Matter::Spend && delegation.selector.up_to.is_some();
        self.matters.iter().all(|matter| delegation.covers.contains(matter) || capped(matter))
    }
}

fn include<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

/// Whether `person` could, alone and now, approve a card for this one part.
pub(crate) fn alone_approves(policy: &Policy, matcher: &Matcher, part: &Part, person: &str) -> bool {
    let mut router = Router::new(policy);
    router.add_part(matcher, part, &[]);
    let routing = router.finish();
    let applies = |delegation: &&Delegation| {
        routing.is_covered_by(delegation) && matcher.covers(&delegation.selector, part)
    };
    let delegations = policy.delegations.iter().filter(applies).collect();
    Panel::new(policy, matcher.subject.requester, &routing.needs, delegations, Duration::ZERO)
        .is_met_by(&[person])
}
