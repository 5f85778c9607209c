//! Parses one page of a list, an item at a time. A whole page that is parsed takes ten times its size.

use std::fmt;

use serde::Deserialize;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess,
    Visitor,
};
use serde_json::{Map, Value};

use super::ApiError;
use crate::json;

/// Passes each item to `on_item`, and returns the page without its items.
pub fn read_page<T: DeserializeOwned>(
    bytes: &[u8],
    mut on_item: impl FnMut(T) -> Result<(), ApiError>,
) -> Result<Value, ApiError> {
    let mut refusal = None;
    let mut goes_on = |item| on_item(item).map_err(|error| refusal = Some(error)).is_ok();
    let page = json::parser(bytes).and_then(|mut it| it.deserialize_map(Page(&mut goes_on)).ok());
    page.ok_or_else(|| refusal.unwrap_or(ApiError::Malformed))
}

/// An item whose `managedFields`, which are often half of it, are skipped.
#[derive(Deserialize)]
pub struct WithoutManagedFields {
    metadata: Metadata,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "managedFields")]
    _skipped: Option<IgnoredAny>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl From<WithoutManagedFields> for Value {
    fn from(WithoutManagedFields { metadata, mut rest }: WithoutManagedFields) -> Self {
        rest.insert("metadata".into(), metadata.rest.into());
        rest.into()
    }
}

type GoesOn<'a, T> = &'a mut dyn FnMut(T) -> bool;

struct Page<'a, T>(GoesOn<'a, T>);

impl<'de, T: DeserializeOwned> Visitor<'de> for Page<'_, T> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut rest = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            if key == "items" {
                fields.next_value_seed(Items(self.0))?;
            } else {
                rest.insert(key, fields.next_value()?);
            }
        }
        Ok(rest.into())
    }
}

struct Items<'a, T>(GoesOn<'a, T>);

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Items<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de, T: DeserializeOwned> Visitor<'de> for Items<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("objects")
    }

    /// An empty list of metadata has `null`.
    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            if !self.0(item) {
                return Err(Error::custom("an item was refused"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn items_come_one_by_one_and_a_page_that_is_cut_short_is_an_error() {
        let read = |text: &str| {
            let mut items = Vec::new();
            let page = read_page(text.as_bytes(), |item: Value| {
                items.push(item);
                Ok(())
            });
            page.ok().map(|page| (page, items))
        };
        let rest = json!({"metadata": {}});
        assert_eq!(
            read(r#"{"items":[1,2],"metadata":{}}"#),
            Some((rest.clone(), vec![json!(1), json!(2)]))
        );
        assert_eq!(read(r#"{"metadata":{},"items":null}"#), Some((rest, Vec::new())));
        assert_eq!(read(r#"{"items":[1,"#), None);
        let nested = |depth| format!(r#"{{"items":[{}{}]}}"#, "[".repeat(depth), "]".repeat(depth));
        assert!(read(&nested(300)).is_some() && read(&nested(100_000)).is_none());
    }
}
