//! One layer of a chart's values. Records store these types, so keep their serde names.

use freshet_manifest::Limits;
use freshet_reason::{Fault, Reason};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{TargetPath, Values, ValuesOrigin, set_value};

/// The values from one entry of `valuesFiles` or `valuesFrom`, or from `values`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ValuesLayer {
    /// The values, as in the first document of a values file.
    pub values: Map<String, Value>,
    /// Whether they came from a Secret, and so must not be shown.
    pub is_secret: bool,
    /// An encrypted values file, which the render decrypts. `values` is then empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ciphertext: Option<String>,
    /// For an encrypted values file, what messages call it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<String>,
    #[serde(default, skip_serializing_if = "LaterDocuments::is_unread")]
    pub(crate) later_documents: LaterDocuments,
    /// A file of a source, which the render reads. `values` is then empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<ValuesFile>,
    /// Set if the content is one value. That value is then in `text`, and `values` is empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) target_path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) text: Option<String>,
    /// Whether `text` is read as a value of `helm --set`.
    #[serde(default, rename = "typed", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_typed: bool,
}

/// A values file in the Component's source or in another source.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ValuesFile {
    /// `None` for the Component's source. `path` then starts at the chart's folder.
    pub origin: Option<ValuesOrigin>,
    pub path: String,
    pub optional: bool,
}

/// The documents of a values file after the first, other than empty ones.
///
/// The first release read only the first document, so its layers have `None`. That equals any
/// documents, which therefore count from the Component's next revision.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LaterDocuments(pub Option<Vec<Values>>);

impl LaterDocuments {
    fn is_unread(&self) -> bool {
        self.0.is_none()
    }
}

impl PartialEq for LaterDocuments {
    fn eq(&self, other: &Self) -> bool {
        self.is_unread() || other.is_unread() || self.0 == other.0
    }
}

/// The first release stored no `origin`. Comparing that field would start a new revision.
impl PartialEq for ValuesLayer {
    fn eq(&self, other: &Self) -> bool {
        let Self {
            values,
            is_secret,
            ciphertext,
            origin: _,
            later_documents,
            file,
            target_path,
            text,
            is_typed,
        } = self;
        (values, is_secret, ciphertext) == (&other.values, &other.is_secret, &other.ciphertext)
            && (later_documents, file) == (&other.later_documents, &other.file)
            && (target_path, text, is_typed) == (&other.target_path, &other.text, &other.is_typed)
    }
}

impl ValuesLayer {
    /// Takes `bytes` as the layer's content, or says why not.
    pub(crate) fn read(&mut self, bytes: &[u8], limits: &Limits) -> Result<(), String> {
        if self.target_path.is_some() {
            let text = str::from_utf8(bytes).map_err(|_| "the value is not UTF-8 text")?;
            self.text = Some(text.into());
            return Ok(());
        }
        let documents =
            freshet_manifest::parse_documents(bytes, limits).map_err(|error| error.to_string())?;
        let documents = documents.into_iter().map(|document| match document {
            Value::Object(values) => Ok(values),
            Value::Null => Ok(Values::new()),
            _ => Err("the values are not a YAML mapping; for a single value, set targetPath"),
        });
        let mut documents = documents.collect::<Result<Vec<_>, _>>()?.into_iter();
        self.values = documents.next().unwrap_or_default();
        self.later_documents.0 = Some(documents.filter(|it| !it.is_empty()).collect());
        Ok(())
    }

    /// As [`Self::read`], with a message that says nothing about the content.
    pub(crate) fn read_decrypted(
        &mut self,
        name: &str,
        plaintext: &[u8],
        limits: &Limits,
    ) -> Result<(), Fault> {
        let why = match self.target_path {
            Some(_) => "the decrypted value is not UTF-8 text",
            None => "the decrypted values are not a YAML mapping",
        };
        self.read(plaintext, limits)
            .map_err(|_| Fault::new(Reason::InvalidValues, format!("{name}: {why}")))
    }

    pub(crate) fn documents(&self) -> impl Iterator<Item = &Values> {
        [&self.values].into_iter().chain(self.later_documents.0.iter().flatten())
    }

    /// The path was checked when the inputs were gathered.
    pub(crate) fn single_value(&self) -> Option<(TargetPath, Value)> {
        let text = self.text.as_deref()?;
        let value = if self.is_typed { set_value::as_flux(text) } else { text.into() };
        Some((self.target_path.as_ref()?.parse().ok()?, value))
    }
}
