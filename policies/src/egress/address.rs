//! Checks the address to which a listed name resolves.
//!
//! Whoever controls the name controls the answer, so an address outside the public internet is refused
//! unless the rule's `private_ranges` has it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;
use std::sync::LazyLock;

use ipnet::IpNet;

use crate::checked::{Invalid, as_text};

/// The ranges that are not the public internet, each with its class. The first that holds an address counts.
const SPECIAL: &[(&str, &str)] = &[
    ("0.0.0.0/8", "unspecified"),
    ("10.0.0.0/8", "private"),
    ("100.64.0.0/10", "shared"),
    ("127.0.0.0/8", "loopback"),
    // Azure's platform endpoint, in otherwise public space.
    ("168.63.129.16/32", "cloud metadata"),
    ("169.254.0.0/16", "link-local"),
    ("172.16.0.0/12", "private"),
    ("192.0.0.0/24", "reserved"),
    ("192.0.2.0/24", "documentation"),
    ("192.88.99.0/24", "reserved"),
    ("192.168.0.0/16", "private"),
    ("198.18.0.0/15", "benchmarking"),
    ("198.51.100.0/24", "documentation"),
    ("203.0.113.0/24", "documentation"),
    ("224.0.0.0/4", "multicast"),
    ("240.0.0.0/4", "reserved"),
    ("::/128", "unspecified"),
    ("::1/128", "loopback"),
    // Teredo is in the first and 6to4 is the third; both can carry any IPv4 address.
    ("2001::/23", "reserved"),
    ("2001:db8::/32", "documentation"),
    ("2002::/16", "reserved"),
    ("3fff::/20", "documentation"),
    ("fc00::/7", "private"),
    ("fe80::/10", "link-local"),
    ("ff00::/8", "multicast"),
    // All the rest outside 2000::/3.
    ("::/3", "reserved"),
    ("4000::/2", "reserved"),
    ("8000::/1", "reserved"),
];

/// The first six groups of a NAT64 address, whose last 32 bits are an IPv4 address.
const NAT64_PREFIX: [u16; 6] = [0x64, 0xff9b, 0, 0, 0, 0];

static SPECIAL_RANGES: LazyLock<Vec<(IpNet, &str)>> = LazyLock::new(|| {
    SPECIAL
        .iter()
        .map(|(range, class)| (range.parse().expect("a range"), *class))
        .collect()
});

/// An address that a phase's connection may go to. The dialler takes no other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Vetted(IpAddr);

/// An address that was refused because it is not on the public internet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{address}, which is in a special range ({class})")]
pub struct Special {
    pub address: IpAddr,
    /// The kind of range, such as "loopback".
    pub class: &'static str,
}

impl Vetted {
    /// Accepts `address` if it is public, or in one of `private_ranges`.
    pub fn new(address: IpAddr, private_ranges: &[IpNet]) -> Result<Self, Special> {
        let destination = destination(address);
        let Some(class) = special_class(destination) else {
            return Ok(Self(address));
        };
        if private_ranges
            .iter()
            .any(|range| range.contains(&destination))
        {
            return Ok(Self(address));
        }
        Err(Special {
            address: destination,
            class,
        })
    }

    /// Returns the address, spelt as it was given.
    pub fn address(self) -> IpAddr {
        self.0
    }
}

/// Returns where packets end up. IPv4-mapped and NAT64 addresses are other spellings of an IPv4 address.
fn destination(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6) if v6.segments().starts_with(&NAT64_PREFIX) => {
            let [.., a, b, c, d] = v6.octets();
            Ipv4Addr::new(a, b, c, d).into()
        }
        _ => address.to_canonical(),
    }
}

fn special_class(address: IpAddr) -> Option<&'static str> {
    let (_, class) = SPECIAL_RANGES
        .iter()
        .find(|(range, _)| range.contains(&address))?;
    Some(class)
}

/// An entry of `private_ranges`: a network, or a single address.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Range(pub(crate) IpNet);

impl FromStr for Range {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if let Ok(network) = text.trim().parse::<IpNet>() {
            return Ok(Self(network));
        }
        if let Ok(address) = text.trim().parse::<IpAddr>() {
            return Ok(Self(address.into()));
        }
        Err(Invalid::new(
            text,
            "an address range",
            "write it as \"10.20.0.0/16\"",
        ))
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

as_text!(Range, "an address range, such as 10.20.0.0/16");
