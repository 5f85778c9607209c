//! Deprecated names, kept so that code written for version 0.1.0 still compiles.

use freshet_manifest::{Error, Object};

use crate::input::ImportInput;

/// The earlier name of `ImportInput`.
#[deprecated(note = "use `ImportInput`")]
pub type Stock = ImportInput;

impl ImportInput {
    /// The earlier name of `ImportInput::from_files`.
    #[deprecated(note = "use `ImportInput::from_files`")]
    pub fn of_files(objects: Vec<Object>) -> Result<Self, Error> {
        Self::from_files(objects)
    }
}

#[cfg(test)]
#[allow(deprecated)]
mod tests {
    use crate::Stock;

    #[test]
    fn the_old_names_still_work() {
        let stock: Stock = Stock::of_files(Vec::new()).unwrap();
        assert!(stock.objects.is_empty());
    }
}
