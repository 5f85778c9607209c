//! Turns a chain of errors into text for a log or a condition.

use std::error::Error;
use std::iter::successors;

/// The last error in the chain of sources. HTTP clients wrap that error in layers that say little
/// and that quote the URL.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    successors(Some(error), |&error| error.source()).last().unwrap_or(error)
}

/// Like [`root_cause`], but also looks inside an `io::Error`, whose `source` skips the error that
/// it wraps. Use this before a downcast.
pub fn innermost_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    let mut cause = root_cause(error);
    while let Some(inner) = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref)
    {
        cause = inner;
    }
    cause
}

/// Formats an error and its causes on one line, without repeating a cause that is already quoted.
pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut line = error.to_string();
    for cause in successors(error.source(), |&error| error.source()).map(ToString::to_string) {
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}
