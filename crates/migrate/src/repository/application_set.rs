//! Generates the Applications of an ApplicationSet, where files are all that its generators read.

mod clusters;
mod template;

use freshet_manifest::{Limits, Object};
use freshet_ops::preview::{Previewer, Subject};
use freshet_service::with_causes;
use globset::GlobBuilder;
use itertools::Itertools;
use serde_json::{Value, json};

pub use self::template::with_strings;
use self::template::{Template, normalized};
use super::Repository;
use crate::conversion::Conversion;
use crate::fields::{ancestors, entries, given, items, namespace_of, object, parent, text};
use crate::import::GeneratorSource;
use crate::input::ImportInput;
use crate::kind::ARGO;
use crate::spec_reader::{Note, is_blank};

/// The most Applications of one ApplicationSet.
const MAX_APPLICATIONS: usize = 10_000;

pub struct Generator<'a> {
    pub previewer: &'a Previewer,
    pub repository: Option<&'a Repository>,
    /// Has the Secrets of Argo CD's repositories and clusters.
    pub input: &'a ImportInput,
    pub may_fetch: bool,
}

/// Adds the Applications of each ApplicationSet in files, unless the files have them already.
/// Returns the ApplicationSets for which that is not possible.
pub async fn add_generated(
    input: &mut ImportInput,
    previewer: &Previewer,
    may_fetch: bool,
) -> Vec<Conversion> {
    let mut refused = Vec::new();
    for set in input.of_kind(ARGO, "ApplicationSet").cloned().collect::<Vec<_>>() {
        let is_own =
            |it: &Object| it.body()["metadata"]["ownerReferences"][0]["name"] == *set.id().name;
        if input.of_kind(ARGO, "Application").any(is_own) {
            continue;
        }
        let generator = Generator { previewer, repository: None, input, may_fetch };
        let generated = Box::pin(generator.applications(&set)).await;
        match generated {
            Ok(mut all) => {
                all.retain(|it| input.get(it.id()).is_none());
                input.objects.extend(all);
            }
            Err(why) => refused.push(Conversion::refused(set.id(), why)),
        }
    }
    refused
}

impl Generator<'_> {
    pub async fn applications(&self, set: &Object) -> Result<Vec<Object>, Note> {
        let set = &with_one_template(set);
        let all = async { self.applications_for(set, &self.parameters_of(set).await?).await };
        let advice = "import its Applications with --live";
        all.await.map_err(|why| Note { text: format!("{}; {advice}", why.text), ..why })
    }

    fn template(&self, set: &Object) -> Template<'_> {
        Template { previewer: self.previewer, is_go: set.body()["spec"]["goTemplate"] == true }
    }

    /// The parameters of each Application.
    pub async fn parameters_of(&self, set: &Object) -> Result<Vec<Value>, Note> {
        let mut parameters = Vec::new();
        for generator in items(&set.body()["spec"]["generators"]) {
            let more = self.parameters(set, generator).await;
            parameters.extend(more.map_err(|why| refusal("generators", why))?);
        }
        Ok(parameters)
    }

    /// One Application for each of `parameters`.
    pub async fn applications_for(
        &self,
        set: &Object,
        parameters: &[Value],
    ) -> Result<Vec<Object>, Note> {
        let (spec, template) = (&set.body()["spec"], self.template(set));
        let written = json!([spec["template"], spec["templatePatch"]]);
        let rendered =
            template.render(&written, parameters).await.map_err(|why| refusal("template", why))?;
        let application = |pair: Value| {
            let mut body = pair[0].clone();
            if let Some(patch) = given(&pair[1]).filter(|it| !it.trim().is_empty()) {
                let patch = freshet_manifest::parse(patch.as_bytes(), &Limits::default()).ok()?;
                json_patch::merge(&mut body, &patch);
            }
            let owners = json!([{"kind": "ApplicationSet", "name": set.id().name}]);
            let metadata = json!({"namespace": set.id().namespace, "ownerReferences": owners});
            json_patch::merge(
                &mut body,
                &json!({"apiVersion": set.api_version(), "kind": "Application", "metadata": metadata}),
            );
            object(body)
        };
        let all: Option<Vec<_>> = rendered.into_iter().map(application).collect();
        let all = all.ok_or_else(|| refusal("template", "the result is no Application".into()))?;
        let names = all.iter().map(|it| &it.id().name);
        let is_invalid = |name: &&String| {
            !name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
        };
        match names.clone().find(is_invalid).or(names.duplicates().next()) {
            Some(name) => {
                Err(refusal("template", format!("the name {name} is not valid, or not unique")))
            }
            None => Ok(all),
        }
    }

    async fn parameters(&self, set: &Object, generator: &Value) -> Result<Vec<Value>, String> {
        let template = self.template(set);
        let Some((kind, settings)) = entries(generator).find(|(key, _)| *key != "selector") else {
            return Ok(Vec::new());
        };
        if generator["selector"].is_object()
            || !is_blank(&settings["template"])
            || !settings["elementsYaml"].is_null()
        {
            return Err("a generator has a selector or a template of its own".into());
        }
        let mut all = match (&**kind, items(&settings["generators"])) {
            ("list", _) => items(&settings["elements"]).to_vec(),
            ("git", _) => self.of_git(set, settings, template.is_go).await?,
            // A repository may have only some of the clusters.
            ("clusters", _) if self.repository.is_none() => {
                clusters::parameters(self.input, set, settings)?
            }
            ("matrix", [first, second]) => {
                let outer = Box::pin(self.parameters(set, first)).await?;
                let mut all = Vec::new();
                for (outer, second) in
                    outer.iter().zip(template.render_generator(second, &outer).await?)
                {
                    for mut inner in Box::pin(self.parameters(set, &second)).await? {
                        json_patch::merge(&mut inner, outer);
                        all.push(inner);
                    }
                    if all.len() > MAX_APPLICATIONS {
                        return Err(format!("there are more than {MAX_APPLICATIONS} Applications"));
                    }
                }
                all
            }
            _ => return Err(format!("the generator {kind} needs more than files")),
        };
        if settings["values"].is_object() {
            let values = template.render(&settings["values"], &all).await?;
            for (parameters, values) in all.iter_mut().zip(values) {
                json_patch::merge(parameters, &json!({"values": values}));
            }
        }
        Ok(all)
    }

    async fn of_git(
        &self,
        set: &Object,
        settings: &Value,
        is_go: bool,
    ) -> Result<Vec<Value>, String> {
        let has_files = !items(&settings["files"]).is_empty();
        let mut globs = Vec::new();
        for rule in items(&settings[if has_files { "files" } else { "directories" }]) {
            // In the pattern of files, a star also matches slashes. In that of directories, none does.
            let pattern = text(&rule["path"]);
            let pattern = if has_files { pattern.into() } else { pattern.replace("**", "*") };
            let glob = GlobBuilder::new(&pattern).literal_separator(!has_files).build();
            globs.push((
                glob.map_err(|it| it.to_string())?.compile_matcher(),
                rule["exclude"] == true,
            ));
        }
        let is_wanted = |path: &str| {
            let mut matching = globs.iter().filter(|(glob, _)| glob.is_match(path)).peekable();
            matching.peek().is_some() && matching.all(|(_, excludes)| !excludes)
        };
        let fixed =
            globs.first().map_or("", |(it, _)| it.glob().glob()).split(['*', '?', '[', '{']).next();
        let reference = given(&settings["revision"]).filter(|it| *it != "HEAD");
        let home = namespace_of(set.id());
        // A checkout stands in even for a URL that no Component may have.
        let plain =
            |_| (json!({"git": {"url": settings["repoURL"], "ref": reference}}), Vec::new());
        let own = GeneratorSource::of(set, settings, self.input, home);
        let (source, secrets) = own.map_or_else(plain, |it| (it.source, it.secrets));
        let secrets: Vec<_> = secrets.into_iter().filter_map(object).collect();
        let near: Vec<_> = secrets.iter().chain(self.input.of_kind("", "Secret")).collect();
        let spec = json!({"source": source, "path": parent(fixed.unwrap_or_default())});
        let checkout = self
            .repository
            .filter(|it| {
                it.is_source_of(&spec) || it.is_source_of(&json!({"source": spec["source"]}))
            })
            .map(|it| &it.checkout);
        let body = json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": {"name": "generator", "namespace": home}, "spec": spec});
        let component = &object(body).ok_or("the generator is not valid")?;
        let subject = Subject { component, near: &near, checkout, may_fetch: self.may_fetch };
        let wanted =
            |path: &str| if has_files { is_wanted(path).then_some(true) } else { Some(false) };
        let files = Box::pin(self.previewer.files(subject, wanted)).await;
        let files = files.map_err(|it| {
            format!("cannot read the generator's repository: {}", with_causes(&it))
        })?;

        let describe = |folder: &str, file: Option<&str>| {
            let own = path_parameters(folder, file, is_go);
            given(&settings["pathParamPrefix"])
                .map_or_else(|| own.clone(), |prefix| json!({prefix: own}))
        };
        if !has_files {
            let folders = files.keys().flat_map(|it| ancestors(parent(it))).unique().sorted();
            let visible = folders
                .filter(|it| !it.is_empty() && !it.split('/').any(|name| name.starts_with('.')));
            return Ok(visible.filter(|it| is_wanted(it)).map(|it| describe(it, None)).collect());
        }
        let mut all = Vec::new();
        for (file, bytes) in &files {
            let content = freshet_manifest::parse(bytes, &Limits::default())
                .map_err(|it| format!("{file}: {it}"))?;
            for mut parameters in content.as_array().cloned().unwrap_or(vec![content]) {
                json_patch::merge(
                    &mut parameters,
                    &describe(parent(file), file.rsplit('/').next()),
                );
                all.push(parameters);
            }
        }
        Ok(all)
    }
}

/// The template of a generator overrides that of its ApplicationSet. If there is only one generator, this
/// merges the two.
pub fn with_one_template(set: &Object) -> Object {
    fn without_blanks(value: &Value) -> Value {
        let Some(fields) = value.as_object() else { return value.clone() };
        let set = fields.iter().filter(|(_, it)| !is_blank(it));
        set.map(|(key, it)| (key.clone(), without_blanks(it))).collect()
    }
    let merged = set.clone().edited(|body| {
        if let Some(Value::Array(generators)) = body.pointer_mut("/spec/generators")
            && let [Value::Object(generator)] = &mut generators[..]
            && let Some(own) = generator.values_mut().find_map(|it| it.get_mut("template"))
            && own.is_object()
        {
            let own = without_blanks(&own.take());
            json_patch::merge(&mut body["spec"]["template"], &own);
        }
    });
    merged.unwrap_or_else(|_| set.clone())
}

fn refusal(field: &str, text: String) -> Note {
    Note { field: format!("spec.{field}"), text }
}

fn path_parameters(folder: &str, file: Option<&str>, is_go: bool) -> Value {
    let segments: Vec<_> = folder.split('/').collect();
    let basename = segments.last().copied().unwrap_or_default();
    let mut own = json!({
        "basename": basename,
        "basenameNormalized": normalized(basename),
        "filename": file,
        "filenameNormalized": file.map(normalized),
    });
    if is_go {
        (own["path"], own["segments"]) = (folder.into(), json!(segments));
        return json!({"path": own});
    }
    let named = entries(&own).map(|(key, it)| (format!("path.{key}"), it.clone()));
    let numbered = segments.iter().enumerate().map(|(at, it)| (format!("path[{at}]"), json!(it)));
    named.chain(numbered).chain([("path".into(), folder.into())]).collect()
}
