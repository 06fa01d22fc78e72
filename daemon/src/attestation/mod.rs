//! Signs what an attempt has pushed or checked, and reads such statements back.
//!
//! An *attestation* is an in-toto statement about one commit, signed with the machine's key, in a Sigstore
//! bundle. It follows from the attempt's receipt alone, so a process that finishes a dead one's receipt
//! signs the same statement.
//!
//! ```text
//! key         the machine's signing key, and the public keys that a person trusts
//! statement   what is said of a commit
//! envelope    signing a statement, and opening a bundle
//! kept        the machine's copy of each attestation
//! ```

mod envelope;
mod kept;
mod key;
mod statement;

pub(crate) use self::envelope::{Rejection, claimed_commit, open};
pub(crate) use self::kept::kept_folder;
pub use self::kept::{attest, kept_or_new};
pub(crate) use self::key::PublicKey;
pub use self::key::{KeyError, SigningKey};
pub(crate) use self::statement::{Checked, Kind, Statement};
