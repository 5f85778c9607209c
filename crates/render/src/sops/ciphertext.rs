//! Tells from its content whether a file is encrypted, and in which format. No I/O.
//!
//! A file is encrypted if it has the metadata of SOPS at its top level. A file that only mentions
//! SOPS, or holds an encrypted file in a string, is not.

use std::borrow::Cow;
use std::fmt::Write;

use freshet_manifest::Limits;
use memchr::memmem;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::metadata::{CIPHERTEXT_PREFIX, Metadata};

/// The formats of SOPS. A binary file is stored as JSON, with all of its bytes in the field `data`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Yaml,
    Json,
    Binary,
    Dotenv,
    Ini,
}

impl Format {
    /// The name that sops has for the format.
    pub fn name(self) -> &'static str {
        match self {
            Self::Yaml => "yaml",
            Self::Json => "json",
            Self::Binary => "binary",
            Self::Dotenv => "dotenv",
            Self::Ini => "ini",
        }
    }
}

/// What one run of sops encrypted: a file, or those documents of a YAML file that share a MAC.
pub struct Ciphertext {
    pub format: Format,
    pub metadata: Metadata,
    /// The text as it was written. Only YAML still has its metadata here.
    pub body: String,
    /// The parsed documents of YAML or JSON.
    pub documents: Vec<Value>,
}

impl Ciphertext {
    /// The file to give to sops: the body, with the reduced metadata.
    pub fn to_input(&self) -> String {
        let Self { format, metadata, body, .. } = self;
        let flat = |start: String, line: fn(&str, &str) -> String| {
            metadata.to_flat().iter().fold(start, |text, (name, value)| text + &line(name, value))
        };
        match format {
            // sops reads the metadata of the first document only, and removes it from the others.
            Format::Yaml => format!("{}\n{body}", json!({"sops": metadata.to_value()})),
            Format::Json | Format::Binary => format!("{{{body}\"sops\":{}}}", metadata.to_value()),
            Format::Dotenv => flat(body.clone(), |name, value| {
                format!("sops_{name}={}\n", value.replace('\n', "\\n"))
            }),
            Format::Ini => flat(format!("{body}\n[sops]\n"), |name, value| {
                let quotes = if value.contains('\n') { INI_QUOTES } else { "" };
                format!("{name} = {quotes}{value}{quotes}\n")
            }),
        }
    }
}

/// What a file turns out to be.
pub enum Content {
    Plain,
    /// The file has the metadata of SOPS, and cannot be parsed.
    Damaged(freshet_manifest::Error),
    /// JSON, binary, dotenv or INI.
    Whole(Ciphertext),
    /// YAML with at least one encrypted document.
    Documents(Vec<Document>),
}

/// One document of a YAML file.
pub struct Document {
    /// Begins with a line `---`, and ends with a line break.
    pub text: String,
    pub encrypted: Option<(Metadata, Value)>,
}

const INI_QUOTES: &str = "\"\"\"";

/// A search of the bytes, which rules out almost every plain file without parsing it.
pub fn may_be_encrypted(bytes: &[u8]) -> bool {
    let has = |text: &str| memmem::find(bytes, text.as_bytes()).is_some();
    match from_utf16(bytes) {
        Some(text) => text.contains(CIPHERTEXT_PREFIX) && text.contains("sops"),
        None => has(CIPHERTEXT_PREFIX) && has("sops"),
    }
}

impl Content {
    /// A binary file looks the same as JSON whose only field is `data`. `prefers_json` decides.
    pub fn of(bytes: &[u8], prefers_json: bool, limits: &Limits) -> Self {
        if !may_be_encrypted(bytes) {
            return Self::Plain;
        }
        let text = from_utf16(bytes).map_or_else(|| String::from_utf8_lossy(bytes), Cow::Owned);
        // An editor, or Git on Windows, may have added these. Encrypted values have neither.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let text = text.replace("\n\u{feff}", "\n");
        let whole = json(&text, prefers_json, limits).or_else(|| dotenv(&text));
        whole.or_else(|| ini(&text)).map_or_else(|| yaml(&text, limits), Self::Whole)
    }
}

/// Windows PowerShell writes UTF-16 for `sops encrypt a.yaml > b.yaml`.
fn from_utf16(bytes: &[u8]) -> Option<String> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match bytes {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return None,
    };
    char::decode_utf16(rest.as_chunks().0.iter().copied().map(unit)).map(Result::ok).collect()
}

fn json(text: &str, prefers_json: bool, limits: &Limits) -> Option<Ciphertext> {
    // The fields are copied as text, because the MAC depends on their order.
    let (mut body, mut names) = (String::new(), Vec::new());
    let mut rest = text.trim().strip_prefix('{')?;
    while !rest.is_empty() {
        let (name, after_name) = json_prefix::<String>(rest)?;
        let (IgnoredAny, after) = json_prefix(after_name.trim_start().strip_prefix(':')?)?;
        if name != "sops" {
            write!(body, "{},", &rest[..rest.len() - after.len()]).ok()?;
            names.push(name);
        }
        rest = if after.trim_start() == "}" { "" } else { after.trim_start().strip_prefix(',')? };
    }
    let document = freshet_manifest::parse(text.as_bytes(), limits).ok()?;
    let metadata = Metadata::from_value(&document["sops"])?;
    let is_binary = names == ["data"] && document["data"].is_string() && !prefers_json;
    let format = if is_binary { Format::Binary } else { Format::Json };
    Some(Ciphertext { format, metadata, body, documents: vec![document] })
}

/// The JSON value at the start of `text`, and the text after that value.
fn json_prefix<T: DeserializeOwned>(text: &str) -> Option<(T, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, text.get(values.byte_offset()..)?))
}

fn dotenv(text: &str) -> Option<Ciphertext> {
    let entries = text.lines().filter_map(|line| line.strip_prefix("sops_")?.split_once('='));
    let metadata = Metadata::from_flat(entries)?;
    let body = text.lines().filter(|line| !line.starts_with("sops_"));
    let body = body.flat_map(|line| [line, "\n"]).collect();
    Some(Ciphertext { format: Format::Dotenv, metadata, body, documents: Vec::new() })
}

fn ini(text: &str) -> Option<Ciphertext> {
    // In YAML that holds an INI file, the section is indented.
    text.lines().find(|line| line.trim_end() == "[sops]")?;
    let (mut body, mut entries) = (String::new(), Vec::new());
    let (mut lines, mut is_metadata) = (text.lines(), false);
    while let Some(line) = lines.next() {
        if line.trim_start().starts_with('[') {
            is_metadata = line.trim_start().starts_with("[sops]");
        }
        if !is_metadata {
            body.extend([line, "\n"]);
        } else if let Some((name, value)) = line.split_once('=') {
            let value = match value.trim().strip_prefix(INI_QUOTES) {
                Some(first) if !first.contains(INI_QUOTES) && name.trim().ends_with("_enc") => {
                    let rest = lines.by_ref().take_while(|line| line.trim() != INI_QUOTES);
                    [first].into_iter().chain(rest).flat_map(|line| [line, "\n"]).collect()
                }
                _ => value.trim().to_owned(),
            };
            entries.push((name.trim(), value));
        }
    }
    let metadata = Metadata::from_flat(entries.iter().map(|(name, value)| (*name, &**value)))?;
    Some(Ciphertext { format: Format::Ini, metadata, body, documents: Vec::new() })
}

fn yaml(text: &str, limits: &Limits) -> Content {
    let mut documents = Vec::new();
    for text in split_documents(text) {
        let mut encrypted = None;
        if may_be_encrypted(text.as_bytes()) {
            match freshet_manifest::parse(text.as_bytes(), limits) {
                Ok(value) => encrypted = Metadata::from_value(&value["sops"]).zip(Some(value)),
                Err(error) if has_metadata_line(&text) => return Content::Damaged(error),
                Err(_) => {}
            }
        }
        documents.push(Document { text, encrypted });
    }
    let is_encrypted = documents.iter().any(|document| document.encrypted.is_some());
    if is_encrypted { Content::Documents(documents) } else { Content::Plain }
}

/// For text that cannot be parsed, such as a file with the marks of a merge conflict.
fn has_metadata_line(text: &str) -> bool {
    let is_json = text.trim_start_matches(['-', '\n']).starts_with('{');
    text.lines().any(|line| {
        line.trim_end() == "sops:" || is_json && line.trim_start().starts_with("\"sops\":")
    })
}

/// The documents that have more than comments. A line `---` ends a document in any context.
pub fn split_documents(text: &str) -> Vec<String> {
    let mut documents = vec![String::from("---\n")];
    for line in text.split_inclusive('\n') {
        let after_marker = line.strip_prefix("---");
        if after_marker.is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace)) {
            documents.push(String::new());
        }
        if let Some(document) = documents.last_mut() {
            document.extend([line, if line.ends_with('\n') { "" } else { "\n" }]);
        }
    }
    let is_content = |line: &str| !matches!(line.trim_start().chars().next(), None | Some('#'));
    documents.retain(|text| text.trim_start_matches("---").lines().any(is_content));
    documents
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAC: &str = "ENC[AES256_GCM,data:a,iv:b,tag:c,type:str]";

    fn format_of(text: &str) -> Result<Option<Format>, ()> {
        match Content::of(text.replace("MAC", MAC).as_bytes(), false, &Limits::default()) {
            Content::Plain => Ok(None),
            Content::Damaged(_) => Err(()),
            Content::Whole(ciphertext) => Ok(Some(ciphertext.format)),
            Content::Documents(_) => Ok(Some(Format::Yaml)),
        }
    }

    #[test]
    fn metadata_at_the_top_level_tells_the_format() {
        for (text, format) in [
            ("a: b\n---\nc: d\nsops:\n  mac: MAC", Format::Yaml),
            ("a: MAC\nsops: {lastmodified: then, version: 3.9.0}", Format::Yaml),
            (r#"{"a": 1, "sops": {"mac": "MAC"}}"#, Format::Json),
            (r#"{"sops": {"mac": "MAC"}, "data": "MAC"}"#, Format::Binary),
            ("\u{feff}sops_mac=MAC\r\nA=b\r\n", Format::Dotenv),
            ("[a]\nb = c\n[sops]\nmac     = MAC", Format::Ini),
        ] {
            assert_eq!(format_of(text), Ok(Some(format)), "{text}");
        }
    }

    #[test]
    fn a_mention_of_sops_is_not_encryption() {
        for text in [
            "spec:\n  decryption: {provider: sops}\n  example: MAC",
            "sops: {enabled: true}\nexample: MAC",
            "data:\n  a.yaml: |\n    sops:\n      mac: MAC",
            "data:\n  a.env: |\n    sops_mac=MAC\n  a.ini: |\n    [sops]\n    mac = MAC",
            r#"{"extra": [{"sops": {"mac": "MAC"}}]}"#,
            "echo 'sops: [ MAC'\n- not: yaml",
        ] {
            assert_eq!(format_of(text), Ok(None), "{text}");
        }
    }

    #[test]
    fn an_encrypted_file_that_cannot_be_parsed_is_not_plain() {
        assert_eq!(format_of("<<<<<<< ours\na: MAC\n=======\nsops:\n  mac: MAC"), Err(()));
        assert_eq!(format_of("{\n\"data\": \"MAC\",\n\"sops\": {\n\"mac\": \"MAC"), Err(()));
    }
}
