//! YAML as kubectl reads it: a parser's events, with our own scalars, aliases and merges.

mod halves;
pub mod print;
pub mod scalar;
mod tree;

use granit_parser::{Event, Parser};

pub(crate) use self::halves::in_halves;
use self::tree::Builder;
use crate::limits::Spent;
use crate::list::Document;
use crate::{Error, Limits, Location, Problem};

/// Changes a string, or a key, before it is merged, copied or counted.
pub type Fill<'a> = &'a dyn Fn(&mut String);

pub(crate) fn documents(
    text: &str,
    limits: &Limits,
    spent: &mut Spent,
    fill: Fill<'_>,
    mut each: impl FnMut(Document) -> Result<(), Error>,
) -> Result<(), Error> {
    // The builder's own limit, which can name its flag, must be the one that is met.
    let nesting = limits.depth.saturating_add(2);
    let options = granit_parser::options! {
        flow_nesting_limit: nesting,
        block_nesting_limit: nesting,
    };
    let mut builder = Builder::new(limits, spent, fill);
    let (mut number, mut in_document, mut first_line) = (0, false, None);
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let problem = match error.kind() {
                granit_parser::ErrorKind::RecursionLimitExceeded => Problem::TooDeep(limits.depth),
                _ => Problem::Yaml(error.info()),
            };
            problem.at(Location::new(number + usize::from(!in_document), error.marker().line()))
        })?;
        let line = span.start.line();
        match event {
            Event::StreamStart { .. } | Event::StreamEnd { .. } => {}
            Event::DocumentStart { .. } => (number, in_document) = (number + 1, true),
            Event::DocumentEnd { .. } => {
                in_document = false;
                let (value, item_lines) = builder.finish();
                let location = Location::new(number, first_line.take().unwrap_or(line));
                each(Document { value, location, item_lines })?;
            }
            node => {
                first_line.get_or_insert(line);
                builder.push(node, line).map_err(|p| p.at(Location::new(number, line)))?;
            }
        }
    }
    Ok(())
}
