//! Reads YAML as kubectl does.
//!
//! The parser only gives events. Scalars, aliases and merge keys are resolved here, because kubectl
//! differs from YAML 1.2 in all three.

mod parallel;
pub mod print;
pub mod scalar;
mod tree;

use granit_parser::{Event, Parser};

pub(crate) use self::parallel::parse_in_parallel;
use self::tree::Builder;
use crate::limits::Usage;
use crate::list::Document;
use crate::{Error, Limits, Location, Problem};

/// Edits each string and key before it is merged, copied or counted. Substitution uses it to
/// replace its tokens.
pub type Fill<'a> = &'a dyn Fn(&mut String);

pub(crate) fn documents(
    text: &str,
    limits: &Limits,
    usage: &mut Usage,
    fill: Fill<'_>,
    mut each: impl FnMut(Document) -> Result<(), Error>,
) -> Result<(), Error> {
    // The parser's limit is set higher than the builder's, so that the builder reports the error.
    let nesting = limits.depth.saturating_add(2);
    let options = granit_parser::options! {
        flow_nesting_limit: nesting,
        block_nesting_limit: nesting,
    };
    let mut builder = Builder::new(limits, usage, fill);
    let mut number = 0;
    let mut in_document = false;
    let mut first_line = None;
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
