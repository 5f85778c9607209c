//! Takes a file apart into what sops must decrypt, and puts the results together again. No I/O.
//!
//! A YAML file may have been joined from several files. So its documents are grouped by their
//! metadata, and each group is decrypted by itself.

use bytes::Bytes;
use freshet_manifest::Limits;
use freshet_reason::{Fault, Reason};
use serde_json::json;

use super::ciphertext::{Ciphertext, Content, Document, Format, split_documents};
use super::policy::Usage;

/// A file that a render is about to use.
#[derive(Clone)]
pub struct File {
    /// What messages call the file.
    pub name: String,
    pub bytes: Bytes,
    pub usage: Usage,
}

/// A file with something to decrypt.
pub struct EncryptedFile {
    pub usage: Usage,
    /// Each with the name for messages.
    pub ciphertexts: Vec<(String, Ciphertext)>,
    /// The documents of YAML, in order. Empty for another format.
    layout: Vec<Part>,
}

enum Part {
    Verbatim(String),
    Decrypted { ciphertext: usize, document: usize },
}

/// The fault for the file `name`.
pub fn refusal(name: &str, cause: &str) -> Fault {
    Fault::new(Reason::DecryptionFailed, format!("{name} is encrypted with SOPS, and {cause}"))
}

impl EncryptedFile {
    /// `None` if the file is used as it is.
    pub fn of(file: &File, has_keys: bool, limits: &Limits) -> Result<Option<Self>, Fault> {
        let File { name, bytes, usage } = file;
        let is_named_json = name.rsplit('.').next() == Some("json");
        let stays = |document| usage.keeps_encrypted(document, has_keys);
        let mut found = Self { usage: *usage, ciphertexts: Vec::new(), layout: Vec::new() };
        match Content::of(bytes, is_named_json && !usage.has_objects(), limits) {
            Content::Plain => {}
            Content::Damaged(error) => {
                return Err(refusal(name, &format!("is damaged: {}", error.problem)));
            }
            Content::Whole(ciphertext) => {
                if !ciphertext.documents.iter().any(stays) {
                    found.ciphertexts.push((name.clone(), ciphertext));
                }
            }
            Content::Documents(documents) => found.add_documents(name, documents, has_keys),
        }
        Ok(Some(found).filter(|found| !found.ciphertexts.is_empty()))
    }

    fn add_documents(&mut self, name: &str, documents: Vec<Document>, has_keys: bool) {
        let usage = self.usage;
        let is_needed = |value: &serde_json::Value| {
            let is_empty = value.as_object().is_some_and(|fields| fields.len() == 1);
            !(usage.keeps_encrypted(value, has_keys) || is_empty && usage.has_objects())
        };
        // The MAC covers every document of a group, also a document that stays encrypted.
        for Document { text, encrypted } in &documents {
            if let Some((metadata, value)) = encrypted
                && is_needed(value)
                && !self.ciphertexts.iter().any(|(_, it)| it.metadata == *metadata)
                && self.ciphertexts.len() <= super::MAX_CIPHERTEXTS
            {
                let (metadata, body, documents) = (metadata.clone(), String::new(), Vec::new());
                let ciphertext = Ciphertext { format: Format::Yaml, metadata, body, documents };
                let name = template_of(text).filter(|_| name == super::HELM_OUTPUT).unwrap_or(name);
                self.ciphertexts.push((name.into(), ciphertext));
            }
        }
        for Document { text, encrypted } in documents {
            let Some((metadata, value)) = encrypted else {
                self.layout.push(Part::Verbatim(text));
                continue;
            };
            let mut groups = self.ciphertexts.iter_mut().map(|(_, it)| it).enumerate();
            let mut group = groups.find(|(_, it)| it.metadata == metadata);
            match &group {
                Some((ciphertext, it)) if is_needed(&value) => {
                    let document = it.documents.len();
                    self.layout.push(Part::Decrypted { ciphertext: *ciphertext, document });
                }
                // sops adds metadata to an empty document too, which must not become an object.
                _ if value == json!({"sops": value["sops"]}) => {}
                _ => self.layout.push(Part::Verbatim(text.clone())),
            }
            if let Some((_, group)) = &mut group {
                group.body += &text;
                group.documents.push(value);
            }
        }
    }

    /// The decrypted file, from the plaintext of each ciphertext.
    pub fn assemble(&self, mut plaintexts: Vec<Vec<u8>>) -> Result<Bytes, Fault> {
        if self.layout.is_empty() {
            return Ok(plaintexts.pop().unwrap_or_default().into());
        }
        let mut groups = Vec::new();
        for ((name, ciphertext), plaintext) in self.ciphertexts.iter().zip(plaintexts) {
            // The first document is what is left of the metadata that sops was given.
            let documents = split_documents(&String::from_utf8_lossy(&plaintext));
            if documents.len() != 1 + ciphertext.documents.len() {
                return Err(refusal(name, "its documents are not separated by lines of ---"));
            }
            groups.push(documents);
        }
        let parts = self.layout.iter().map(|part| match part {
            Part::Verbatim(text) => text.as_str(),
            Part::Decrypted { ciphertext, document } => &groups[*ciphertext][1 + document],
        });
        let text: String = parts.collect();
        Ok(text.strip_prefix("---\n").unwrap_or(&text).to_owned().into())
    }
}

/// Helm begins each document with a comment that names its template.
fn template_of(document: &str) -> Option<&str> {
    document.lines().find_map(|line| line.strip_prefix("# Source: "))
}
