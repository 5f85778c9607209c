//! Finds a submodule's URL in `.gitmodules`.

pub const NAME: &str = ".gitmodules";

/// The URL of the submodule at `path`. A relative URL starts from `own_url`, as in Git.
pub fn url_of(text: &str, path: &str, own_url: &str) -> Option<String> {
    let mut sections = vec![(None, None)];
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if line.starts_with('[') {
            sections.push((None, None));
        } else if let Some(((key, value), section)) = line.split_once('=').zip(sections.last_mut())
        {
            match &*key.trim().to_lowercase() {
                "path" => section.0 = Some(unquoted(value)),
                "url" => section.1 = Some(unquoted(value)),
                _ => {}
            }
        }
    }
    let mut sections = sections.into_iter();
    let url =
        sections.rfind(|(own, _)| own.is_some_and(|own| own.trim_end_matches('/') == path))?.1?;
    if url.starts_with("./") || url.starts_with("../") {
        resolve(own_url, url)
    } else {
        Some(url.into())
    }
}

fn unquoted(value: &str) -> &str {
    match value.trim().strip_prefix('"') {
        Some(quoted) => quoted.split('"').next().unwrap_or_default(),
        None => value.split(['#', ';']).next().unwrap_or_default().trim(),
    }
}

/// `None` if `relative` leads above the host.
fn resolve(base: &str, relative: &str) -> Option<String> {
    let path_start = match base.split_once("://") {
        Some((scheme, rest)) => scheme.len() + 3 + rest.find('/')? + 1,
        None => base.find(':')? + 1,
    };
    let (host, path) = base.split_at(path_start);
    let root = if path.starts_with('/') { "/" } else { "" };
    Some(format!("{host}{root}{}", freshet_manifest::join_path(path, relative)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_found_by_path_and_may_be_relative() {
        let text = "\u{feff}[submodule \"a\"]\r\n\turl = ../a.git ; why\r\n\tpath = app/a\r\n\
            [submodule \"b\"]\nPATH=\"my b\"\nurl=git@b.test:b\n[submodule \"c\"]\npath = c\nurl = ../../../c";
        for (path, own, url) in [
            ("app/a", "https://a.test/team/app.git", Some("https://a.test/team/a.git")),
            ("app/a", "git@a.test:team/app/", Some("git@a.test:team/a.git")),
            ("app/a", "git@a.test:/srv/app", Some("git@a.test:/srv/a.git")),
            ("app/a", "", None),
            ("my b", "", Some("git@b.test:b")),
            ("c", "https://a.test/team/app.git", None),
            ("d", "https://a.test/team/app.git", None),
        ] {
            assert_eq!(url_of(text, path, own).as_deref(), url, "{path} {own}");
        }
    }
}
