//! How a rendered [`Object`] is stored. Use it as `#[serde(with = "stored_object")]`.
//!
//! An object is stored as its `id`, and its `body` as JSON text. The id also tells whether the name
//! was made from a Secret's value, and so must not be shown. The body is text because an object may
//! nest deeper than `serde_json` reads by default.

use freshet_manifest::{Object, ObjectId};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Serialize, Deserialize)]
struct Stored {
    id: ObjectId,
    body: String,
}

impl Stored {
    fn of(object: &Object) -> Self {
        Self { id: object.id().clone(), body: object.body().to_string() }
    }

    fn into_object<E: de::Error>(self) -> Result<Object, E> {
        freshet_apply::restore_object(&self.id, &self.body).map_err(E::custom)
    }
}

/// Writes one object.
pub fn serialize<S: Serializer>(object: &Object, serializer: S) -> Result<S::Ok, S::Error> {
    Stored::of(object).serialize(serializer)
}

/// Reads one object, and checks its identity again.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Object, D::Error> {
    Stored::deserialize(deserializer)?.into_object()
}

/// The same for a `Vec<Object>`.
pub mod list {
    use super::{Deserialize, Deserializer, Object, Serializer, Stored};

    /// Writes the objects in order.
    pub fn serialize<S: Serializer>(objects: &[Object], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(objects.iter().map(Stored::of))
    }

    /// Reads the objects, and checks each identity again.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Object>, D::Error> {
        Vec::<Stored>::deserialize(from)?.into_iter().map(Stored::into_object).collect()
    }
}
