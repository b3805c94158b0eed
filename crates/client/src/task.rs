//! A task's context, given once and carried by each of its calls.

use crate::proto::{CheckRequest, EndTaskRequest};
use crate::{Client, Result, gate};

/// One job or conversation. Its calls share a tally, a taint, refusals and grants.
pub struct Task {
    client: Client,
    context: CheckRequest,
}

impl Client {
    /// Starts the task that `context` names, or a new one if it names none.
    pub fn task(&self, context: CheckRequest) -> Task {
        let task = if context.task.is_empty() { gate::random_id() } else { context.task };
        let context = CheckRequest { task, id: String::new(), attempt: String::new(), ..context };
        Task { client: self.clone(), context }
    }
}

impl Task {
    /// For a plan, which has no action of its own.
    pub fn context(&self) -> CheckRequest {
        self.context.clone()
    }

    /// A call in this task, to check or guard.
    pub fn call(&self, action: &str, args_json: impl ToString) -> CheckRequest {
        CheckRequest { action: action.into(), args_json: args_json.to_string(), ..self.context() }
    }

    /// Forgets the task's tally, taint, refusals and grants.
    pub async fn end(self) -> Result<()> {
        let CheckRequest { task, requester, .. } = self.context;
        self.client.end_task(EndTaskRequest { task, requester }).await.map(drop)
    }
}
