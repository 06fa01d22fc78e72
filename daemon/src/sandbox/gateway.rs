//! Puts the egress gateway into a sandbox's network.

use connect_protocol::Reason;

use super::context::SandboxContext;
use super::docker::provision::NAMESERVER;
use super::error::Error;
use super::role::Role;
use super::shim::Shim;
use crate::egress::{Gateway, InForce};

const DNS_PORT: u16 = 53;

/// Makes a gateway with the egress rules of the sandbox in `role`.
pub(super) fn open(context: &SandboxContext<'_>, role: &Role) -> Result<Gateway, Reason> {
    let granted = role.share_of(context.grant).egress;
    let reloads = context.reloads.cloned();
    let mut rules = InForce::new(&granted, context.policy, context.repository, reloads);
    if let Role::McpServer { name, .. } = role {
        rules = rules.of_server(name);
    }
    Gateway::new(
        rules,
        &context.config.credentials,
        context.repository,
        context.net,
        &context.events,
    )
}

/// Has the gateway answer on the sandbox's loopback, until it is finished.
pub(super) async fn serve(gateway: &Gateway, shim: &Shim) -> Result<(), Error> {
    let nameserver = shim.bind_udp((NAMESERVER, DNS_PORT).into()).await;
    let nameserver = nameserver.map_err(Error::of_shim("serve the container's DNS"))?;
    let shim = shim.clone();
    gateway.serve(nameserver, move |address| {
        let shim = shim.clone();
        async move { shim.listen(address).await }
    });
    Ok(())
}
