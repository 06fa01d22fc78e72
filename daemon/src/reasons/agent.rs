//! Gives reason codes to the errors of the model, the agents, their prompts and the method.

use connect_protocol::{Reason, ReasonCode};

use crate::agent::AgentError;
use crate::context::ContextError;
use crate::harness::HarnessError;
use crate::model::{Failure, ModelError, RequestError};
use crate::sdd::SddError;
use crate::skills::SkillsError;

impl From<ModelError> for Reason {
    fn from(error: ModelError) -> Self {
        let code = match error {
            ModelError::NoProvider(_)
            | ModelError::NoPrice(_)
            | ModelError::UnreadableKey { .. }
            | ModelError::MalformedKey(_) => ReasonCode::Provider,
            ModelError::HttpClient(_) | ModelError::Transcript { .. } | ModelError::Ledger(_) => {
                ReasonCode::Host
            }
            ModelError::OutOfTurns(_) => ReasonCode::Turns,
            ModelError::OutOfMoney { .. } => ReasonCode::Budget,
        };
        Self::new(code, error)
    }
}

impl From<RequestError> for Reason {
    fn from(error: RequestError) -> Self {
        let code = match error.failure {
            Failure::Ended(reason) => return reason,
            Failure::Refused(_) => ReasonCode::Policy,
            Failure::Provider(_)
            | Failure::Unreachable(_)
            | Failure::Broken(_)
            | Failure::NotTheApi => ReasonCode::Provider,
        };
        Self::new(code, error)
    }
}

impl From<AgentError> for Reason {
    fn from(error: AgentError) -> Self {
        let code = match error {
            AgentError::Request(error) => return error.into(),
            AgentError::TooLong(_)
            | AgentError::Busy(_)
            | AgentError::Effort(_)
            | AgentError::OutputLimit(_)
            | AgentError::CallsAsText(_)
            | AgentError::KeepsStopping { .. }
            | AgentError::Declined(_)
            | AgentError::Silent(_) => ReasonCode::Provider,
            AgentError::Outbox { .. } => ReasonCode::Sandbox,
        };
        Self::new(code, error)
    }
}

impl From<HarnessError> for Reason {
    fn from(error: HarnessError) -> Self {
        let code = match error {
            HarnessError::Request(error) => return error.into(),
            HarnessError::Unknown(_)
            | HarnessError::NoEffort(_)
            | HarnessError::NotInFolder { .. }
            | HarnessError::NoMcp(_)
            | HarnessError::ToolsNotTaken(_)
            | HarnessError::NotInstalled(_) => ReasonCode::Host,
            HarnessError::WrongApi { .. }
            | HarnessError::OutputLimit { .. }
            | HarnessError::Cut(_)
            | HarnessError::Declined(_) => ReasonCode::Provider,
            HarnessError::NeedsTool { .. } => ReasonCode::Policy,
            HarnessError::Listen(_) | HarnessError::Start { .. } => ReasonCode::Sandbox,
            HarnessError::Exited(_) => ReasonCode::Exit,
        };
        Self::new(code, error)
    }
}

impl From<ContextError> for Reason {
    fn from(error: ContextError) -> Self {
        let code = match error {
            ContextError::Inbox(error) => return error.into(),
            ContextError::Repo(error) => return error.into(),
            ContextError::UnreadableTask { .. } => ReasonCode::Requires,
            ContextError::TooManyFiles { .. } | ContextError::OverBudget { .. } => {
                ReasonCode::Context
            }
        };
        Self::new(code, error)
    }
}

impl From<SddError> for Reason {
    fn from(error: SddError) -> Self {
        match error {
            SddError::Refused(_) => Self::new(ReasonCode::Requires, error),
            SddError::Plan(_) | SddError::Untraced(_) => Self::new(ReasonCode::Gate, error),
            SddError::Repo(error) => error.into(),
            SddError::Inbox(error) => error.into(),
            SddError::Context(error) => error.into(),
        }
    }
}

impl From<SkillsError> for Reason {
    fn from(error: SkillsError) -> Self {
        match error {
            SkillsError::Unreadable(_) | SkillsError::Secret(_) => {
                Self::new(ReasonCode::Host, error)
            }
            SkillsError::Repo(error) => error.into(),
        }
    }
}
