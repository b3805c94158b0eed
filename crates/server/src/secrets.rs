//! The master key, what it protects, and the form of the keys that callers hold.

use std::io::Write;
use std::path::Path;

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use hmac::{Hmac, Mac};
use sayso_store::{Store, TenantId};
use sha2::{Digest, Sha256};

use crate::Error;

const FILE: &str = "master.key";
const KEY_CHARS_MIN: usize = 16;
const NONCE_BYTES: usize = 24;

/// It is kept outside the database, which holds only a value by which to recognise it.
pub struct MasterKey(Hmac<Sha256>);

impl MasterKey {
    /// The key that is given, or else the one under `home`, which is made for a store that has none yet.
    pub async fn open(given: Option<&str>, home: &Path, store: &Store) -> Result<MasterKey, Error> {
        const CHECK: &str = "master_key_check";
        let file = home.join(FILE);
        if given.is_none() && !file.try_exists().map_err(unusable(&file))? {
            if store.setting(CHECK).await?.is_some() {
                let advice = "set SAYSO_MASTER_KEY to the key that it was created with";
                return Err(Error::Setting(format!(
                    "this store needs its master key, and {} is missing; {advice}",
                    file.display()
                )));
            }
            write_once(&file, home, &hex::encode(rand::random::<[u8; 32]>())).map_err(unusable(&file))?;
        }
        let (key, source) = MasterKey::read(given, home)?;
        let check = key.derive("check");
        if store.set_setting_once(CHECK, &check).await? != check[..] {
            return Err(Error::Setting(format!(
                "the master key in {source} is not the one that this store was created with"
            )));
        }
        Ok(key)
    }

    /// The key, unchecked against any store, and where it came from.
    pub fn read(given: Option<&str>, home: &Path) -> Result<(MasterKey, String), Error> {
        let file = home.join(FILE);
        let (text, source) = match given {
            Some(text) => (text.to_owned(), "SAYSO_MASTER_KEY".to_owned()),
            None => (std::fs::read_to_string(&file).map_err(unusable(&file))?, file.display().to_string()),
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.len() < KEY_CHARS_MIN {
            let advice = "make one with `openssl rand -hex 32`";
            return Err(Error::Setting(format!(
                "the master key in {source} has under {KEY_CHARS_MIN} characters; {advice}"
            )));
        }
        let mut block = [0; 64];
        block[..32].copy_from_slice(&Sha256::digest(text));
        Ok((MasterKey(Hmac::new(&block.into())), source))
    }

    /// A secret of its own for each purpose.
    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        self.0.clone().chain_update(purpose).finalize().into_bytes().into()
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&self.derive("seal").into())
    }

    /// Encrypts `plain` so that it opens only for this tenant.
    pub fn seal(&self, tenant: TenantId, plain: &[u8]) -> Option<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self
            .cipher()
            .encrypt(&nonce.into(), Payload { msg: plain, aad: &tenant.0.to_be_bytes() })
            .ok()?;
        Some([&nonce[..], &sealed].concat())
    }

    pub fn unseal(&self, tenant: TenantId, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        self.cipher().decrypt(nonce.into(), Payload { msg, aad: &tenant.0.to_be_bytes() }).ok()
    }
}

fn unusable(file: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::Setting(format!("cannot use the master key {}: {cause}", file.display()))
}

/// Makes a private file durably and whole, unless another process has just made it.
fn write_once(file: &Path, folder: &Path, text: &str) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{text}")?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(file) {
        Err(failure) if failure.error.kind() != std::io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => std::fs::File::open(folder)?.sync_all(),
    }
}

/// Whose a key claims to be. The claim holds once its hash is found there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Realm {
    Operator,
    Tenant(TenantId),
}

impl Realm {
    /// `sayso_`, the realm, `_`, and 128 random bits.
    pub fn new_key(self) -> String {
        self.key(&rand::random::<[u8; 16]>())
    }

    pub fn key(self, secret: &[u8]) -> String {
        let secret = hex::encode(secret);
        match self {
            Realm::Operator => format!("sayso_operator_{secret}"),
            Realm::Tenant(id) => format!("sayso_{:016x}_{secret}", id.0),
        }
    }

    pub fn of_key(key: &str) -> Option<Realm> {
        match key.strip_prefix("sayso_")?.split_once('_')? {
            ("operator", _) => Some(Realm::Operator),
            (id, _) => u64::from_str_radix(id, 16)
                .ok()
                .filter(|id| id >> 63 == 0)
                .map(|id| Realm::Tenant(TenantId(id))),
        }
    }
}
