//! JSON text with one fixed form: no spaces, and the keys of each object in byte order.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

/// A value that can be part of a stored hash.
pub trait StableJson {
    /// The text to hash.
    fn stable_json(&self) -> String;

    /// Whether this is what a field holds when the user has not set it. `Some` is always set, even
    /// `Some(false)`, because an absent field may have another default.
    fn is_unset(&self) -> bool;
}

/// The array of these JSON texts.
pub fn array(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(","))
}

/// The object with these keys and JSON texts.
pub fn object<'a>(entries: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let sorted: BTreeMap<_, _> = entries.into_iter().collect();
    let entries = sorted.iter().map(|(key, value)| format!("{}:{value}", key.stable_json()));
    format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
}

macro_rules! scalars {
    ($($type:ty),+) => {$(
        impl StableJson for $type {
            fn stable_json(&self) -> String {
                serde_json::json!(self).to_string()
            }

            fn is_unset(&self) -> bool {
                *self == <$type>::default()
            }
        }
    )+};
}

scalars!(bool, u16, String, &str);

macro_rules! maps {
    ($(impl$(<$value:ident>)? for $type:ty;)+) => {$(
        impl$(<$value: StableJson>)? StableJson for $type {
            fn stable_json(&self) -> String {
                object(self.iter().map(|(key, value)| (key.as_str(), value.stable_json())))
            }

            fn is_unset(&self) -> bool {
                self.is_empty()
            }
        }
    )+};
}

maps! {
    impl<T> for BTreeMap<String, T>;
    impl for Map<String, Value>;
}

/// Free-form data, such as a chart's values. A null or a false in it has a meaning, and is hashed.
impl StableJson for Value {
    fn stable_json(&self) -> String {
        match self {
            Self::Array(items) => items.stable_json(),
            Self::Object(entries) => entries.stable_json(),
            scalar => scalar.to_string(),
        }
    }

    fn is_unset(&self) -> bool {
        self.is_null()
    }
}

impl<T: StableJson> StableJson for Vec<T> {
    fn stable_json(&self) -> String {
        array(self.iter().map(T::stable_json))
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

impl<T: StableJson> StableJson for Option<T> {
    fn stable_json(&self) -> String {
        self.as_ref().map_or_else(|| "null".into(), T::stable_json)
    }

    fn is_unset(&self) -> bool {
        self.is_none()
    }
}

impl<T: StableJson> StableJson for Box<T> {
    fn stable_json(&self) -> String {
        T::stable_json(self)
    }

    fn is_unset(&self) -> bool {
        T::is_unset(self)
    }
}

/// Implements [`StableJson`] for structs. Every field must be listed, with one of these rules:
///
/// - `if_set("key")`: hashed unless it is unset.
/// - `ignored`: never hashed.
/// - `always("key")`: hashed even if it is unset. Never use it for a new field of an old struct.
/// - `null("key")`: hashed as null, whatever it holds. Never use it for a new field.
///
/// A struct is unset if all of its hashed fields are unset.
macro_rules! hashed_fields {
    (@entry $value:ident if_set $key:literal) => {
        (!$value.is_unset()).then(|| ($key, $value.stable_json()))
    };
    (@entry $value:ident always $key:literal) => { Some(($key, $value.stable_json())) };
    (@entry $value:ident null $key:literal) => {{ let _ = $value; Some(($key, "null".to_owned())) }};
    (@entry $value:ident ignored) => {{ let _ = $value; None }};
    (@is_unset $value:ident ignored) => {{ let _ = $value; true }};
    (@is_unset $value:ident null) => {{ let _ = $value; true }};
    (@is_unset $value:ident $rule:ident) => { $value.is_unset() };
    ($($type:ty { $($field:ident: $rule:ident $(($key:literal))?,)+ })+) => {$(
        impl StableJson for $type {
            fn stable_json(&self) -> String {
                let Self { $($field),+ } = self;
                let entries = [$(hashed_fields!(@entry $field $rule $($key)?)),+];
                $crate::stable_hash::json::object(entries.into_iter().flatten())
            }

            fn is_unset(&self) -> bool {
                let Self { $($field),+ } = self;
                [$(hashed_fields!(@is_unset $field $rule)),+].into_iter().all(|is_unset| is_unset)
            }
        }
    )+};
}

pub(super) use hashed_fields;
