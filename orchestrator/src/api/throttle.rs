//! A limit on what one address may try without a token.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

const WINDOW: Duration = Duration::from_secs(60);
const PER_WINDOW: u32 = 20;
const MAX_ADDRESSES: usize = 10_000;

/// The address at the other end of the connection.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

#[derive(Default)]
pub struct Throttle(Mutex<HashMap<IpAddr, (Instant, u32)>>);

impl Throttle {
    pub fn admit(&self, Peer(address): Peer) -> Result<()> {
        // One IPv6 host usually has a whole /64.
        let address = match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let mut tries = self.0.lock().expect("no panic while the counts are held");
        tries.retain(|_, (since, _)| since.elapsed() < WINDOW);
        if tries.len() >= MAX_ADDRESSES {
            return Err(Error::TooOften);
        }
        let (_, count) = tries.entry(address).or_insert((Instant::now(), 0));
        *count = count.saturating_add(1);
        if *count > PER_WINDOW { Err(Error::TooOften) } else { Ok(()) }
    }
}
