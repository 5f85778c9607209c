//! Keeps the values that a chart generates at random, such as passwords. No I/O.
//!
//! A chart with `randAlphaNum` gives a new password at each render. Freshet renders the chart twice,
//! and a field that differs is *generated*. A third render, the *probe*, has stand-ins in place of the
//! random functions. A stand-in changes only when its inputs do.
//!
//! Each generated field is stored with its probe. In a later revision, a random part gets its earlier
//! value back if its stand-in is the same. All else comes from the new render.

mod bcrypt_hash;
mod certificates;
mod encoding;
mod field;
mod holes;
mod merge;
mod pair;
mod resolve;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use freshet_proto::Digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::pair::RenderPair;

/// The values that a chart has generated. `Debug` shows where they are, and not the values.
///
/// Records store this, so the field names, the keys and the digest must stay as they are.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GeneratedValues {
    /// The key names the object and the field: `"Secret" "shop" "db" 0 /data/password`.
    values: BTreeMap<String, Value>,
    /// The digest of the data of all Secrets and ConfigMaps that have a generated field.
    #[serde(rename = "basis")]
    config_digest: Option<Digest>,
    /// The probe of each value, by the same key. The first release stored none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    probes: BTreeMap<String, Value>,
    /// Whether the render has kept no certificate, so that no earlier one fits its CA.
    #[serde(default, rename = "newCertificates", skip_serializing_if = "std::ops::Not::not")]
    has_new_certificates: bool,
    /// The chart's own version, and that version as Flux wrote it into the release that was adopted.
    #[serde(default, rename = "chartVersion", skip_serializing_if = "Option::is_none")]
    pub(crate) chart_version: Option<[String; 2]>,
    /// The checksums that the pods of an adopted release keep.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) checksums: BTreeMap<String, String>,
}

impl GeneratedValues {
    /// Adds the values of a later render. A value that `later` lacks is kept, in case a future
    /// revision has the field again.
    pub fn extend(&mut self, later: Self) {
        if later.has_new_certificates {
            self.values.retain(|_, value| !value.as_str().is_some_and(certificates::has_pem));
        }
        self.probes
            .retain(|key, _| self.values.contains_key(key) && !later.values.contains_key(key));
        self.values.extend(later.values);
        self.probes.extend(later.probes);
        self.config_digest = later.config_digest.or(self.config_digest);
        self.chart_version = later.chart_version.or(self.chart_version.take());
        self.checksums.extend(later.checksums);
    }

    /// Whether the chart has generated nothing.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.chart_version.is_none() && self.checksums.is_empty()
    }
}

impl fmt::Debug for GeneratedValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}
