//! Tokens: plain words that take the place of a placeholder or a value while a text is parsed.

use std::hash::{BuildHasher, RandomState};

/// Makes and finds tokens. Their prefix is random, so no input can contain a token. No result
/// depends on the prefix.
#[derive(Clone)]
pub struct Tokens(String);

impl Tokens {
    pub fn new() -> Self {
        Self(format!("x{:016x}x", RandomState::new().hash_one(0)))
    }

    pub fn word(&self, index: usize) -> String {
        format!("{}{index}x", self.0)
    }

    /// Each token's index, with the text after it.
    pub fn within<'t>(&self, text: &'t str) -> impl Iterator<Item = (usize, &'t str)> {
        text.split(&self.0).skip(1).filter_map(|piece| {
            let (index, after) = piece.split_once('x')?;
            Some((index.parse().ok()?, after))
        })
    }

    pub fn replace<'m>(&self, text: &str, meaning: impl Fn(usize) -> Option<&'m str>) -> String {
        let mut result = text.split(&self.0).next().unwrap_or_default().to_owned();
        for (index, after) in self.within(text) {
            result.extend([meaning(index).unwrap_or_default(), after]);
        }
        result
    }

    pub fn fill(&self, text: &mut String, meanings: &[String]) {
        if text.contains(&self.0) {
            *text = self.replace(text, |index| Some(meanings.get(index)?));
        }
    }
}
