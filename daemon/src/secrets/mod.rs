//! Reads secrets, masks them, and searches content for them.
//!
//! A secret that is read through a [`SecretSource`] is masked from then on, everywhere in this
//! process. Secrets that nobody configured are recognised by their shape.

mod finding;
mod key_lines;
mod known;
mod mask;
mod search;
mod shapes;
mod source;
mod spellings;
mod window;

pub use self::finding::{Finding, Kind};
pub(crate) use self::known::{masker, register, register_until};
pub use self::mask::{Masker, StreamMask};
pub(crate) use self::search::{find_in, mask_all};
pub(crate) use self::source::register_all;
pub use self::source::{SecretError, SecretSource, SourceError};
pub(crate) use self::spellings::percent_encoded;
pub use self::window::Window;
