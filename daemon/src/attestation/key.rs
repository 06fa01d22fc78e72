//! Holds the machine's signing key, and reads public keys. Both are ECDSA on the curve P-256.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PublicKeyData, SigningKey as _};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::store::folder;

/// The private key's file in the state folder.
const FILE: &str = "signing.key";

const LAST_LINE: &str = "-----END PUBLIC KEY-----";

/// How every P-256 public key begins in DER: the names of the algorithm and the curve. Its point follows.
const P256_HEADER: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";

/// Why the machine cannot sign.
#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("cannot use the signing key: {0}; run this as the user who owns `state_dir`")]
    Unusable(#[from] io::Error),
    /// It leaves out the parser's own message, which could quote the key.
    #[error(
        "the signing key {} is damaged; restore it, or delete it to have a new one made",
        .0.display()
    )]
    Damaged(PathBuf),
    #[error("cannot sign: {0}")]
    Crypto(#[from] rcgen::Error),
}

/// The key with which this machine signs. Nothing but its file in the state folder has the private half.
pub struct SigningKey(KeyPair);

impl SigningKey {
    /// Reads the key, and makes it if the machine has none.
    pub fn open(state_dir: &Path) -> Result<Self, KeyError> {
        let path = state_dir.join(FILE);
        if !fs_err::exists(&path)? {
            create(state_dir)?;
        }
        let pem = fs_err::read(&path)?;
        let pem = String::from_utf8_lossy(&pem);
        match KeyPair::from_pkcs8_pem_and_sign_algo(&pem, &PKCS_ECDSA_P256_SHA256) {
            Ok(pair) => Ok(Self(pair)),
            Err(_) => Err(KeyError::Damaged(path)),
        }
    }

    /// Returns the public half.
    pub(crate) fn public(&self) -> PublicKey {
        PublicKey {
            der: self.0.subject_public_key_info(),
        }
    }

    /// Returns the public half as PEM.
    pub(crate) fn public_pem(&self) -> String {
        self.0.public_key_pem()
    }

    /// Returns the signature of `message`, in DER.
    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>, KeyError> {
        Ok(self.0.sign(message)?)
    }
}

/// Writes a new key that only this user can read, and waits for the disk. If another process has been
/// quicker, its key stays.
fn create(state_dir: &Path) -> Result<(), KeyError> {
    let pair = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    folder::create_private(state_dir)?;
    let mut file = NamedTempFile::new_in(state_dir)?;
    file.write_all(pair.serialize_pem().as_bytes())?;
    file.as_file().sync_all()?;
    if let Err(failure) = file.persist_noclobber(state_dir.join(FILE))
        && failure.error.kind() != ErrorKind::AlreadyExists
    {
        return Err(failure.error.into());
    }
    Ok(fs_err::File::open(state_dir)?.sync_all()?)
}

/// A key that can tell whether a machine has signed something.
#[derive(Debug, Clone)]
pub(crate) struct PublicKey {
    der: Vec<u8>,
}

/// Why a text holds no keys to verify with.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoPublicKeys {
    #[error("it has no public key in PEM; `connectd key` prints a machine's")]
    None,
    #[error("one of its keys is not whole; copy it again from `connectd key`")]
    Malformed,
    #[error("one of its keys is not of the kind that `connectd key` prints (ECDSA P-256)")]
    OtherKind,
}

impl PublicKey {
    /// Reads every public key in a PEM text. What stands between them is ignored.
    pub(crate) fn all_in(text: &str) -> Result<Vec<Self>, NoPublicKeys> {
        // Files that were joined may have lost a line end, or have a byte order mark in the middle.
        let text = text.replace('\u{feff}', "");
        let text = text.replace(LAST_LINE, &format!("{LAST_LINE}\n"));
        // A key that is pasted into a workflow's file comes indented.
        let lines: Vec<&str> = text.lines().map(str::trim).collect();
        let text = lines.join("\n");

        let mut keys = Vec::new();
        for section in SubjectPublicKeyInfoDer::pem_slice_iter(text.as_bytes()) {
            let der = section.map_err(|_| NoPublicKeys::Malformed)?.to_vec();
            let Some(point) = der.strip_prefix(P256_HEADER) else {
                return Err(NoPublicKeys::OtherKind);
            };
            // A byte for the point's form, and its two coordinates.
            if point.len() != 1 + 2 * 32 {
                return Err(NoPublicKeys::Malformed);
            }
            keys.push(Self { der });
        }
        if keys.is_empty() {
            return Err(NoPublicKeys::None);
        }
        Ok(keys)
    }

    /// Returns the name by which a bundle refers to it.
    pub(super) fn hint(&self) -> String {
        STANDARD.encode(Sha256::digest(&self.der))
    }

    /// Returns whether `signature` is this key's, of `message`.
    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let point = &self.der[P256_HEADER.len()..];
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, point);
        key.verify(message, signature).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn processes_that_start_at_once_agree_on_one_private_key() {
        let state = tempfile::tempdir().unwrap();
        let open = || SigningKey::open(state.path()).unwrap().public_pem();
        let keys = std::thread::scope(|threads| {
            let opening = [(); 8].map(|()| threads.spawn(open));
            opening.map(|thread| thread.join().unwrap())
        });
        assert_eq!(keys, [(); 8].map(|()| open()));

        assert_eq!(fs_err::read_dir(state.path()).unwrap().count(), 1);
        let file = fs_err::metadata(state.path().join(FILE)).unwrap();
        assert_eq!(file.permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_damaged_key_is_never_replaced() {
        let state = tempfile::tempdir().unwrap();
        let path = state.path().join(FILE);
        fs_err::write(&path, "half a key").unwrap();
        let opened = SigningKey::open(state.path());
        assert!(matches!(opened, Err(KeyError::Damaged(_))));
        assert_eq!(fs_err::read_to_string(path).unwrap(), "half a key");
    }

    #[test]
    fn public_keys_are_read_as_people_paste_them() {
        let pem = || {
            KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
                .unwrap()
                .public_key_pem()
        };
        let indented = pem().replace('\n', "\r\n    ");
        let text = format!("# build-1\n{}\n  {indented}", pem());
        assert_eq!(PublicKey::all_in(&text).unwrap().len(), 2);

        let with_mark = || format!("\u{feff}{}", pem().trim_end());
        let joined = with_mark() + &with_mark();
        assert_eq!(PublicKey::all_in(&joined).unwrap().len(), 2);

        let retired = format!("# {}", pem().replace('\n', "\n# "));
        assert_eq!(PublicKey::all_in(&(pem() + &retired)).unwrap().len(), 1);
    }

    #[test]
    fn what_is_no_usable_public_key_is_refused_with_its_cause() {
        let pair = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap();
        let pem = pair.public_key_pem();
        let mut lines: Vec<&str> = pem.lines().collect();
        lines.remove(2);
        let other_kind = KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
        for (text, cause) in [
            (pair.serialize_pem(), NoPublicKeys::None),
            (lines.join("\n"), NoPublicKeys::Malformed),
            (other_kind.public_key_pem(), NoPublicKeys::OtherKind),
        ] {
            assert_eq!(PublicKey::all_in(&text).unwrap_err(), cause);
        }
    }
}
