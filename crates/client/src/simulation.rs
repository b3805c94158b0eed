//! A stand-in for [`Client::guard`] in evals: reads run, nothing else does, and no card opens.

use std::sync::{Mutex, PoisonError};

use crate::proto::{CheckRequest, ExplainRequest, Explanation, Verdict};
use crate::{Client, Error, Result};

/// It stores nothing on the server, so each call is judged without the tallies and taint of those before it.
pub struct Simulation {
    client: Client,
    calls: Mutex<Vec<Simulated>>,
}

/// A call, and how it would have been judged.
#[derive(Clone, Debug)]
pub struct Simulated {
    pub call: CheckRequest,
    pub explanation: Explanation,
}

impl Client {
    pub fn simulate(&self) -> Simulation {
        Simulation { client: self.clone(), calls: Mutex::default() }
    }
}

impl Simulation {
    /// Runs `action` only if the call is a read that would be allowed.
    pub async fn guard<T>(
        &self,
        call: CheckRequest,
        action: impl AsyncFnOnce(String) -> T,
    ) -> Result<Option<T>> {
        let request = ExplainRequest { call: Some(call.clone()), ..Default::default() };
        let explanations = self.client.explain(request).await?.explanations;
        let explanation = (explanations.into_iter().find(|explanation| explanation.action == call.action))
            .ok_or(Error::Unknown("no explanation of the call"))?;
        let parts = &explanation.parts;
        let is_read = !parts.is_empty() && parts.iter().all(|part| part.effect == "read");
        let args = (is_read && explanation.verdict() == Verdict::Allow).then(|| call.args_json.clone());
        self.calls.lock().unwrap_or_else(PoisonError::into_inner).push(Simulated { call, explanation });
        Ok(match args {
            Some(args) => Some(action(args).await),
            None => None,
        })
    }

    /// Every call so far, in order.
    pub fn calls(&self) -> Vec<Simulated> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Those that would have opened a card.
    pub fn asked(&self) -> Vec<Simulated> {
        self.calls().into_iter().filter(|one| one.explanation.verdict() == Verdict::Ask).collect()
    }
}
