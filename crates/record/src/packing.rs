//! Makes a large `rendered` item small, or equal to that of other Components. No I/O.
//!
//! The objects of two Components on one source differ in the owner mark, and perhaps in the namespace.
//! Those texts are taken out of the JSON, so that the records can share the rest. And where the objects
//! mostly repeat the source, only the difference from the source's content is stored.

use freshet_apply::Owner;
use freshet_lifecycle::RenderedRevision;
use freshet_proto::Digest;
use freshet_reason::Fault;
use serde::{Deserialize, Serialize};

use crate::compression::{LEVEL, compress, compress_far, decompress};

/// JSON has no control characters, so each can stand for one text.
const PLACEHOLDERS: [&str; 6] = ["\u{1}", "\u{2}", "\u{3}", "\u{4}", "\u{5}", "\u{6}"];
/// Objects that compress to less do not depend on the content.
const SMALLEST_DIFFERENCE_BYTES: usize = 256 << 10;

/// How to get the item's JSON back. Headers store it, so keep the field names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Packing {
    /// What each placeholder stands for.
    texts: Vec<String>,
    /// The digest of the content that the item is a difference from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Digest>,
}

/// The texts in the item of `rendered` that other Components on the same source do not have.
pub fn own_texts(rendered: &RenderedRevision) -> Vec<String> {
    let owner = rendered.bundle.bodies().next().and_then(|(_, body)| Owner::of(&body));
    let Owner { uid, name } = owner.unwrap_or(Owner { uid: String::new(), name: String::new() });
    let namespace = &rendered.revision.inputs.target_namespace;
    // A body is JSON inside of a JSON string.
    let in_body = |key: &str, value: &str| format!(r#"\"{key}\":\"{value}\""#);
    vec![
        format!(r#""revision":"{}""#, rendered.revision.key()),
        format!(r#""cluster":"{}""#, rendered.cluster),
        format!(r#""namespace":"{namespace}""#),
        in_body("namespace", namespace),
        in_body("freshet.dev/owner", &uid),
        in_body("freshet.dev/owner", &name),
    ]
}

impl Packing {
    /// Compresses `json` without `texts`. `content` is what the record has for certain.
    pub fn pack(
        mut json: String,
        texts: Vec<String>,
        content: Option<(Digest, &[u8])>,
    ) -> Result<(Self, Vec<u8>), Fault> {
        for (text, placeholder) in texts.iter().zip(PLACEHOLDERS) {
            json = json.replace(text, placeholder);
        }
        let whole = compress(json.as_bytes(), LEVEL)?;
        if let Some((digest, base)) = content.filter(|_| whole.len() > SMALLEST_DIFFERENCE_BYTES) {
            let difference = compress_far(json.as_bytes(), base)?;
            if difference.len() < whole.len() / 2 {
                return Ok((Self { texts, base: Some(digest) }, difference));
            }
        }
        Ok((Self { texts, base: None }, whole))
    }

    /// `None` if the item is damaged. `base` is the content that [`Self::base`] names, or else empty.
    pub fn unpack(&self, compressed: &[u8], base: &[u8]) -> Option<Vec<u8>> {
        let mut json = String::from_utf8(decompress(compressed, base)?).ok()?;
        for (text, placeholder) in self.texts.iter().zip(PLACEHOLDERS) {
            json = json.replace(placeholder, text);
        }
        Some(json.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::compression::tests::noise;

    fn pack(owner: &str, data: &str, content: &str) -> (Packing, Vec<u8>) {
        let json = json!([{"owner": owner}, data, "\u{1}", {"owner": owner}]).to_string();
        let texts = vec![format!(r#""owner":"{owner}""#)];
        let base = Some((Digest::of(content), content.as_bytes()));
        let (packing, packed) = Packing::pack(json.clone(), texts, base).unwrap();
        let base = if packing.base.is_some() { content } else { "" };
        assert!(packing.unpack(&packed, base.as_bytes()).unwrap() == json.as_bytes());
        (packing, packed)
    }

    #[test]
    fn the_items_of_two_owners_are_equal_and_each_comes_back_exactly() {
        assert_eq!(pack("a", "data", "").1, pack("another", "data", "").1);
    }

    #[test]
    fn only_large_objects_that_repeat_the_content_depend_on_it() {
        let (small, large) = (noise("a", 64 << 10), noise("a", 640 << 10));
        assert_eq!(pack("a", &small, &small).0.base, None);
        assert_eq!(pack("a", &large, &noise("b", 64 << 10)).0.base, None);
        let (packing, packed) = pack("a", &large, &large);
        assert!(packing.base.is_some() && packed.len() < 1024, "{}", packed.len());
    }
}
