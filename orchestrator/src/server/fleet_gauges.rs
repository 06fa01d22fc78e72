//! Turns the load of the whole fleet into gauges. Every replica shows the same.

use std::sync::atomic::AtomicU64;

use connect_policy::Name;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use rust_decimal::prelude::ToPrimitive;

use crate::store::Load;

/// A gauge for each value of one label.
type Labelled<G = Gauge> = Family<[(&'static str, String); 1], G>;

/// Adds the fleet's gauges to the registry of one scrape.
pub(super) fn add(load: &Load, registry: &mut Registry) {
    add_totals(load, registry);
    add_queue(load, registry);
    add_pools(load, registry);
}

fn add_totals(load: &Load, registry: &mut Registry) {
    let mut gauge = |name, help, value: i64| registry.register(name, help, ConstGauge::new(value));
    gauge(
        "attempts_queued",
        "Attempts that wait for a device, in the whole fleet",
        load.totals.queued,
    );
    gauge(
        "attempts_running",
        "Attempts that devices hold, in the whole fleet",
        load.totals.running,
    );
    gauge(
        "devices_online",
        "Devices heard within one lease, in the whole fleet",
        load.totals.online,
    );
}

fn add_queue(load: &Load, registry: &mut Registry) {
    let lengths: Labelled = Family::default();
    for (needed, waiting) in &load.waiting {
        let names: Vec<_> = needed.iter().map(Name::as_str).collect();
        let length = lengths.get_or_create(&[("labels", names.join(","))]);
        length.set(waiting.queued + waiting.held);
    }
    let help = "Phases that wait for a device, by the labels that they need";
    registry.register("queue_length", help, lengths);
}

fn add_pools(load: &Load, registry: &mut Registry) {
    let online: Labelled = Family::default();
    let demand: Labelled = Family::default();
    let spent: Labelled<Gauge<f64, AtomicU64>> = Family::default();
    for (name, pool) in &load.pools {
        let labels = [("pool", name.to_string())];
        online.get_or_create(&labels).set(pool.online);
        demand.get_or_create(&labels).set(pool.demand);
        let dollars = pool.spent_today.to_f64().unwrap_or_default();
        spent.get_or_create(&labels).set(dollars);
    }
    let help = "Devices of a pool that are online and take work";
    registry.register("pool_devices_online", help, online);
    let help = "Attempts that a pool runs, and phases that wait for its labels";
    registry.register("pool_demand", help, demand);
    let help = "Dollars that a pool's attempts have reported today, in UTC";
    registry.register("pool_spent_today_usd", help, spent);
}
