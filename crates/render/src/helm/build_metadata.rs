//! Keeps the build metadata that Flux has added to the version of a chart. No I/O.
//!
//! Flux installs the chart 1.2.3 as `1.2.3+5d4f1c0a9b7e`, and many charts put that version into a
//! label of their pods. So an adopted release keeps that version until the chart has another one.

/// How many digits of a digest or a commit Flux adds.
const DIGITS: usize = 12;

/// The chart's `own` version and the version to render it with, if those differ. `adopted` is the
/// version in Helm's release, and `earlier` is the result for an earlier render.
pub fn to_keep(
    own: &str,
    adopted: Option<&str>,
    earlier: Option<&[String; 2]>,
) -> Option<[String; 2]> {
    let Some(adopted) = adopted else { return earlier.filter(|[it, _]| it == own).cloned() };
    let (version, metadata) = adopted.split_once('+')?;
    let (own_version, own_metadata) = own.split_once('+').unwrap_or((own, ""));
    let digest = metadata.split('.').next().unwrap_or_default();
    let is_from_flux = own_metadata.is_empty()
        || digest.len() == DIGITS && digest.bytes().all(|it| it.is_ascii_hexdigit());
    (is_same_version(version, own_version) && is_from_flux && adopted != own)
        .then(|| [own.into(), adopted.into()])
}

/// Flux drops a leading `v` when it adds metadata.
pub fn is_same_version(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|it| it.trim_start_matches('v').split('+').next());
    a == b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_flux_has_added_is_kept() {
        for (own, adopted, is_kept) in [
            ("1.2.3", "1.2.3+5d4f1c0a9b7e", true),
            ("v1.2.3", "1.2.3+5d4f1c0a9b7e", true),
            ("1.2.3", "1.2.3+4", true),
            ("1.2.3+up4", "1.2.3+5d4f1c0a9b7e.2", true),
            ("1.2.3+up4", "1.2.3+up3", false),
            ("1.2.4", "1.2.3+5d4f1c0a9b7e", false),
            ("1.2.3", "1.2.3", false),
        ] {
            assert_eq!(to_keep(own, Some(adopted), None).is_some(), is_kept, "{own} {adopted}");
        }
    }

    #[test]
    fn the_version_is_kept_until_the_chart_has_another() {
        let earlier = ["1.2.3".to_owned(), "1.2.3+4".to_owned()];
        assert_eq!(to_keep("1.2.3", None, Some(&earlier)), Some(earlier.clone()));
        assert_eq!(to_keep("1.2.4", None, Some(&earlier)), None);
    }
}
