//! Decrypts what SOPS has encrypted, with the real `sops` and age keys.
//!
//! One [`Decryptor`] serves one render. Files are decrypted before Helm, kustomize or the parser
//! reads them, because the MAC covers a file as sops wrote it. A file that must be decrypted and
//! cannot be fails the render, so that ciphertext never becomes a password.
//!
//! The decryptor remembers each value that it has decrypted. Every error of the render must pass
//! through [`Decryptor::redact`], and the render's redactor must include [`Decryptor::redactor`].

mod chart_files;
mod ciphertext;
mod file;
mod literal;
mod metadata;
mod objects;
mod policy;
mod program;
mod secrets;
mod stand_in;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use freshet_apply::Redactor;
use freshet_manifest::{Limits, Tree};
use freshet_reason::{Fault, Reason};
use freshet_service::sync::lock;
use futures::future::join_all;
use memchr::memmem;
use serde_json::json;

use self::ciphertext::{Content, may_be_encrypted};
use self::file::{EncryptedFile, File, refusal};
use self::literal::Literals;
use self::metadata::Metadata;
pub use self::policy::Usage;
use self::program::Sops;
use self::secrets::Secrets;
pub use self::stand_in::without_ciphertext;
use crate::age_keys::AgeKeys;
use crate::inputs::Inputs;
use crate::limits::LimitArgs;
use crate::program::blocking;

/// What messages call the output of Helm.
pub const HELM_OUTPUT: &str = "the output of helm";
/// The most runs of sops in one render.
const MAX_CIPHERTEXTS: usize = 500;
const NO_KEYS: &str = "spec.decryption is not set";

/// Whether `bytes` are a file that SOPS has encrypted.
pub fn is_encrypted(bytes: &[u8], limits: &Limits) -> bool {
    !matches!(Content::of(bytes, false, limits), Content::Plain)
}

/// The decryption of one render. Clones share what has been decrypted.
#[derive(Clone)]
pub struct Decryptor(Arc<Shared>);

struct Shared {
    keys: Option<AgeKeys>,
    is_off: bool,
    args: LimitArgs,
    ciphertexts: AtomicUsize,
    secrets: Mutex<Secrets>,
    /// The files of charts that could not be decrypted, each with the reason.
    unreadable: Mutex<Vec<(Bytes, Fault)>>,
    /// The source's files as they were fetched, and the parts of the spec that name objects.
    public: Mutex<Vec<Bytes>>,
}

/// The plaintext of a file, or `None` if the file is used as it is.
type Outcome = Result<Option<Bytes>, Fault>;

impl Decryptor {
    /// With `is_off`, nothing is decrypted or refused.
    pub fn new(inputs: &Inputs, is_off: bool, args: &LimitArgs) -> Self {
        let release = inputs.release.as_ref();
        let layers = release.iter().flat_map(|it| &it.layers).filter(|layer| !layer.is_secret);
        let public = json!([
            inputs.name,
            inputs.target_namespace,
            inputs.customization.kustomize,
            release.map(|it| &it.name),
            layers
                .map(|layer| (&layer.values, &layer.later_documents, &layer.text))
                .collect::<Vec<_>>(),
        ]);
        Self(Arc::new(Shared {
            keys: inputs.age_keys.clone(),
            is_off,
            args: args.clone(),
            ciphertexts: AtomicUsize::new(0),
            secrets: Mutex::default(),
            unreadable: Mutex::default(),
            public: Mutex::new(vec![public.to_string().into()]),
        }))
    }

    /// Whether the render follows the rules of the first release.
    pub fn is_for_first_release(&self) -> bool {
        self.0.is_off
    }

    /// Returns `inputs` with the encrypted layers of a chart's values decrypted.
    pub async fn decrypt_values(&self, inputs: &Inputs) -> Result<Inputs, Fault> {
        let mut inputs = inputs.clone();
        let layers = inputs.release.iter_mut().flat_map(|release| &mut release.layers);
        for layer in layers.filter(|_| !self.0.is_off) {
            let origin = layer.origin.clone();
            let name = origin.as_deref().unwrap_or("a values file in spec.helmRelease");
            if let Some(text) = layer.ciphertext.take() {
                let plaintext = self.decrypt_file(name, text.into(), Usage::Data).await?;
                layer.read_decrypted(name, &plaintext, &self.0.args.limits())?;
            } else if layer.origin.is_some() {
                return Err(refusal(name, NO_KEYS));
            } else if layer.values.get("sops").is_some_and(Metadata::is_in) {
                let cause = "its MAC cannot be checked there; name the file in valuesFrom, \
                    and set spec.decryption";
                return Err(refusal(name, cause));
            }
        }
        Ok(inputs)
    }

    /// Returns `tree` with these files decrypted.
    pub async fn decrypt_tree(
        &self,
        mut tree: Tree,
        usages: Vec<(String, Usage)>,
    ) -> Result<Tree, Fault> {
        lock(&self.0.public).extend(tree.files_under("").map(|(_, bytes)| bytes.clone()));
        let file = |(name, usage): (String, _)| {
            Some(File { bytes: tree.get(&name)?.clone(), name, usage })
        };
        let files: Vec<_> = usages.into_iter().filter_map(file).collect();
        let plaintexts = self.decrypt(files.clone()).await?;
        for (file, plaintext) in files.into_iter().zip(plaintexts) {
            if let Some(plaintext) = plaintext {
                tree = tree.with(file.name, plaintext);
            }
        }
        Ok(tree)
    }

    /// Decrypts one file that is not in a tree. `name` is for messages.
    pub async fn decrypt_file(
        &self,
        name: &str,
        bytes: Bytes,
        usage: Usage,
    ) -> Result<Bytes, Fault> {
        // Helm's output has the decrypted values in it.
        if name != HELM_OUTPUT {
            lock(&self.0.public).push(bytes.clone());
        }
        let file = File { name: name.into(), bytes: bytes.clone(), usage };
        Ok(self.decrypt(vec![file]).await?.pop().flatten().unwrap_or(bytes))
    }

    /// Fails with the fault of the first file in order, so that each try gives the same message.
    async fn decrypt(&self, files: Vec<File>) -> Result<Vec<Option<Bytes>>, Fault> {
        self.decrypt_each(files).await?.into_iter().collect()
    }

    async fn decrypt_each(&self, files: Vec<File>) -> Result<Vec<Outcome>, Fault> {
        let Shared { keys, is_off, args, ciphertexts, .. } = &*self.0;
        if *is_off || !files.iter().any(|file| may_be_encrypted(&file.bytes)) {
            return Ok(vec![Ok(None); files.len()]);
        }
        let (has_keys, limits) = (keys.is_some(), args.limits());
        let examine = move |file: &File| EncryptedFile::of(file, has_keys, &limits);
        let files: Vec<_> = blocking(move || Ok(files.iter().map(examine).collect())).await?;
        let count = files.iter().flatten().flatten().map(|file| file.ciphertexts.len()).sum();
        let sops = match keys.as_ref().filter(|_| count > 0) {
            Some(_)
                if ciphertexts.fetch_add(count, Ordering::Relaxed) + count > MAX_CIPHERTEXTS =>
            {
                let message =
                    format!("the Component has more than {MAX_CIPHERTEXTS} encrypted files");
                return Err(Fault::new(Reason::LimitExceeded, message));
            }
            Some(keys) => Some(Sops::new(keys, args)?),
            None => None,
        };
        let all = join_all(files.into_iter().map(|file| self.run(sops.as_ref(), file)));
        tokio::time::timeout(args.render_timeout, all).await.map_err(|_| {
            let message = format!("sops did not finish within {:?}", args.render_timeout);
            Fault::new(Reason::Timeout, message)
        })
    }

    async fn run(
        &self,
        sops: Option<&Sops>,
        file: Result<Option<EncryptedFile>, Fault>,
    ) -> Outcome {
        let Some(file) = file? else { return Ok(None) };
        let mut runs = Vec::new();
        for (name, ciphertext) in &file.ciphertexts {
            runs.push(sops.ok_or_else(|| refusal(name, NO_KEYS))?.decrypt(name, ciphertext));
        }
        let plaintexts = join_all(runs).await.into_iter().collect::<Result<Vec<_>, _>>()?;
        let shared = self.0.clone();
        blocking(move || {
            for ((_, ciphertext), plaintext) in file.ciphertexts.iter().zip(&plaintexts) {
                let found = Secrets::of(ciphertext, plaintext, file.usage, &shared.args.limits());
                lock(&shared.secrets).extend(found);
            }
            file.assemble(plaintexts).map(Some)
        })
        .await
    }

    /// The decrypted text that variable substitution must leave as it is.
    pub fn literals(&self) -> Literals {
        Literals::new(&lock(&self.0.secrets).data_values, |text| self.is_public(text))
    }

    /// Whether the source or the spec has `text` unencrypted, and not only inside a longer word.
    fn is_public(&self, text: &str) -> bool {
        lock(&self.0.public).iter().any(|bytes| {
            let is_in_word = |at: Option<usize>| {
                at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_alphanumeric)
            };
            memmem::find_iter(bytes, text)
                .any(|at| !is_in_word(at.checked_sub(1)) && !is_in_word(Some(at + text.len())))
        })
    }

    /// A redactor for all that has been decrypted so far.
    pub fn redactor(&self) -> Redactor {
        lock(&self.0.secrets).redactor()
    }

    /// Removes all that has been decrypted from the message of `fault`.
    pub fn redact(&self, fault: Fault) -> Fault {
        let secrets = lock(&self.0.secrets);
        if secrets.is_empty() {
            return fault;
        }
        let message = match fault.reason {
            // These name files, and concealed objects.
            Reason::DecryptionFailed => return fault,
            Reason::HelmFailed | Reason::KustomizeFailed => {
                secrets.mask_fragments(&secrets.redactor().redact(&fault.message))
            }
            _ => secrets.redactor().redact(&fault.message),
        };
        Fault::new(fault.reason, message)
    }
}
