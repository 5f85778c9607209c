//! The API server's audit log, which shows every request that Freshet made.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use serde_json::Value;

/// One user's requests from some moment on, as the API server logged them.
#[derive(Clone)]
pub struct Audit {
    log: PathBuf,
    needle: String,
    offset: u64,
    /// A request is logged after its answer, so one from before the view can follow the offset.
    since: String,
}

#[derive(Debug, Clone)]
pub struct AuditEntry {
    pub verb: String,
    pub uri: String,
    /// With any subresource, as `components/status`.
    pub resource: String,
    pub name: String,
    pub impersonated: Option<String>,
    pub code: u64,
    pub received: SystemTime,
    /// The request's object. Null except in the namespace [`Audit::DETAILED`].
    pub body: Value,
}

impl AuditEntry {
    pub fn is_write(&self) -> bool {
        !matches!(&*self.verb, "get" | "list" | "watch")
    }

    /// Whether it is about a status, an Event, a Lease or a record, and not about a managed object.
    pub fn is_bookkeeping(&self) -> bool {
        matches!(&*self.resource, "components/status" | "events" | "leases")
            || self.resource == "components" && self.uri.ends_with("fieldManager=freshet-record")
            || self.resource == "secrets" && self.name.starts_with("freshet-")
    }
}

impl Audit {
    /// In this namespace, the body of each request for a ConfigMap is logged too.
    pub const DETAILED: &str = "detailed";

    pub(crate) fn new(log: PathBuf, user: &str) -> Self {
        Self { log, needle: format!(r#""username":"{user}""#), offset: 0, since: String::new() }
            .from_now()
    }

    /// A view that leaves out the requests that have come so far.
    #[must_use]
    pub fn from_now(&self) -> Self {
        let offset = std::fs::metadata(&self.log).map_or(0, |file| file.len());
        Self {
            offset,
            since: humantime::format_rfc3339_micros(SystemTime::now()).to_string(),
            ..self.clone()
        }
    }

    /// In the order in which they came. A watch counts when it starts, and any other request when it ends.
    pub fn entries(&self) -> Result<Vec<AuditEntry>> {
        let mut file = File::open(&self.log)?;
        file.seek(SeekFrom::Start(self.offset))?;
        let mut entries = Vec::new();
        for line in BufReader::new(file).lines() {
            let line = line?;
            // The first and the last line may be partial.
            let Some(Ok(event)) =
                line.contains(&self.needle).then(|| serde_json::from_str::<Value>(&line))
            else {
                continue;
            };
            if event["verb"] == "watch" && event["stage"] != "ResponseStarted"
                || event["requestReceivedTimestamp"].as_str() < Some(&self.since)
            {
                continue;
            }
            let text = |pointer| event.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
            let resource: Vec<_> = ["/objectRef/resource", "/objectRef/subresource"]
                .into_iter()
                .filter_map(text)
                .collect();
            entries.push(AuditEntry {
                received: humantime::parse_rfc3339(
                    &text("/requestReceivedTimestamp").unwrap_or_default(),
                )?,
                body: event["requestObject"].clone(),
                verb: text("/verb").unwrap_or_default(),
                uri: text("/requestURI").unwrap_or_default(),
                resource: resource.join("/"),
                name: text("/objectRef/name").unwrap_or_default(),
                impersonated: text("/impersonatedUser/username"),
                code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
            });
        }
        entries.sort_by_key(|entry| entry.received);
        Ok(entries)
    }

    /// Every request except watches, as "verb uri".
    pub fn requests(&self) -> Result<Vec<String>> {
        let requests = self.entries()?.into_iter().filter(|entry| entry.verb != "watch");
        Ok(requests.map(|entry| format!("{} {}", entry.verb, entry.uri)).collect())
    }

    /// Writes of managed objects, refused ones too, as "resource/name".
    pub fn managed_writes(&self) -> Result<Vec<String>> {
        let writes =
            self.entries()?.into_iter().filter(|entry| entry.is_write() && !entry.is_bookkeeping());
        Ok(writes.map(|entry| format!("{}/{}", entry.resource, entry.name)).collect())
    }
}
