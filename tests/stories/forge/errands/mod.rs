//! A real daemon does errands on a real Gitea, for an orchestrator that the test plays.

mod issues;
mod played;
mod project;
mod pull_requests;
mod rate_limits;
