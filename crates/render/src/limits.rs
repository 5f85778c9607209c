//! The command-line flags that limit the time and the memory of one render.

use freshet_manifest::Limits;
use freshet_service::flag;

/// The limits of a render.
#[derive(Debug, Clone, clap::Args)]
#[group(id = "limits")]
pub struct LimitArgs {
    /// The maximum number of objects in one Component
    #[arg(long, env = "FRESHET_MAX_OBJECTS", default_value_t = Limits::default().objects, value_name = "COUNT")]
    pub max_objects: usize,

    /// The maximum nesting depth of a manifest, up to 500
    #[arg(long, env = "FRESHET_MAX_DEPTH", default_value_t = 200, value_name = "LEVELS", value_parser = clap::value_parser!(u16).range(2..=500))]
    pub max_depth: u16,

    /// The maximum amount of data that YAML anchors and aliases may copy in one source
    #[arg(long, env = "FRESHET_MAX_ALIAS_SIZE", default_value = "16MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_alias_size: usize,

    /// The maximum estimated memory that one source may use after it is parsed
    #[arg(long, env = "FRESHET_MAX_PARSED_SIZE", default_value = "384MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_parsed_size: usize,

    /// How long one run of Helm or kustomize, or the decryption of a source's files, may take
    #[arg(long, env = "FRESHET_RENDER_TIMEOUT", default_value = "1m", value_name = "DURATION", value_parser = flag::duration)]
    pub render_timeout: std::time::Duration,

    /// The maximum memory that one run of Helm, kustomize or sops may use. Enforced only on Linux
    #[arg(long, env = "FRESHET_MAX_RENDER_MEMORY", default_value = "512MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_render_memory: usize,

    /// The limits on archives.
    #[command(flatten)]
    pub unpack: flag::UnpackArgs,
}

impl LimitArgs {
    /// The limits that apply to unpacking and parsing.
    pub fn limits(&self) -> Limits {
        Limits {
            objects: self.max_objects,
            depth: self.max_depth.into(),
            alias_bytes: self.max_alias_size,
            parsed_bytes: self.max_parsed_size,
            unpacked_bytes: self.unpack.max_unpacked_size,
            files: self.unpack.max_files,
        }
    }
}
