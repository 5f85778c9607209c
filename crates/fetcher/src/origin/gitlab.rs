//! Files of a generic package of GitLab.

use async_trait::async_trait;
use freshet_proto::v1;
use serde::Deserialize;

use super::release::{Asset, Release};
use super::version::VersionSelector;
use super::{Download, FetchContext, Origin, escape, join_url};
use crate::error::Error;

#[derive(Clone, Deserialize)]
struct Package {
    id: u64,
    name: String,
    version: Option<String>,
    status: Option<String>,
}

#[derive(Clone, Deserialize)]
struct File {
    id: u64,
    #[serde(rename = "file_name")]
    name: String,
    size: u64,
    #[serde(rename = "file_sha256")]
    sha256: Option<String>,
}

#[async_trait]
impl Origin for v1::GitlabOrigin {
    fn url(&self) -> Result<String, Error> {
        Ok(join_url(&self.url, &self.project)?.to_string())
    }

    async fn fetch(&self, context: &FetchContext<'_>) -> Result<Option<Download>, Error> {
        let (packages, name) = (
            format!("api/v4/projects/{}/packages", escape(&self.project)?),
            escape(&self.package)?,
        );
        let (wanted, origin_name) = (
            VersionSelector::of(self.version.as_ref())?,
            format!("package {} of {}", self.package, self.project),
        );
        let filter = match wanted {
            VersionSelector::Exact(version) => format!("package_version={}&", escape(version)?),
            VersionSelector::Newest(_) => String::new(),
        };
        let mut all: Vec<Package> = context
            .pages(
                context,
                &self.url,
                &format!("{packages}?package_type=generic&package_name={name}&{filter}"),
                |_| {},
            )
            .await?;
        // The search by name is fuzzy, and an older GitLab ignores the version.
        all.retain(|package| {
            package.name == self.package && package.status.as_deref() != Some("error")
        });
        all.sort_by_key(|package| package.id);
        let version_of = |package: &Package| package.version.clone().unwrap_or_default();
        let package = match wanted {
            VersionSelector::Exact(version) => all
                .into_iter()
                .rfind(|package| version_of(package) == version)
                .ok_or_else(|| Error::Missing(format!("{origin_name} has no version {version}")))?,
            VersionSelector::Newest(range) => range.newest(all, version_of, &origin_name)?,
        };

        // GitLab lists every upload of a file, and serves the last upload.
        let mut files: Vec<File> = context
            .pages(context, &self.url, &format!("{packages}/{}/package_files?", package.id), |_| {})
            .await?;
        files.sort_by_key(|file| file.id);
        let version = version_of(&package);
        let folder = format!("{packages}/generic/{name}/{}", escape(&version)?);
        let asset = |File { id, name, size, sha256 }| {
            let (url, digest) = (
                join_url(&self.url, &format!("{folder}/{}", escape(&name)?))?,
                sha256.and_then(|hex| format!("sha256:{hex}").parse().ok()),
            );
            Ok(Asset { name, url, upload_id: id.to_string(), size, digest })
        };
        let assets = files.into_iter().map(asset).collect::<Result<_, Error>>()?;
        Release { api: context, origin_name: &origin_name, version, assets }
            .fetch(context, &self.files, &self.optional_files)
            .await
    }
}
