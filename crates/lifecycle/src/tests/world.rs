//! One Component, its source and its cluster, and a reconciler that runs passes over them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use freshet_proto::SourceId;
use freshet_reason::{Fault, Reason};
use freshet_render::Inputs;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::action::{Part, Trouble};
use super::content;
use super::executor::{Cluster, Crash, Items, Record};
use super::hold_promises::LeaderLog;
use super::promises::Promises;
use crate::{
    Head, Notice, Now, Observation, ObservedComponent, ObservedSource, Signal, SourceHealth, State,
    Step, next,
};

/// No pass needs more steps, and no action more passes at one moment.
const ENDLESS: usize = 50;

pub struct World {
    pub component: Value,
    /// All that any source has had, oldest first.
    pub published: Vec<(SourceId, &'static str)>,
    pub secret: &'static str,
    pub looked_up: &'static str,
    pub cluster: Cluster,
    pub other_cluster: Cluster,
    pub record: Option<Record>,
    pub down: BTreeSet<Part>,
    /// The number of requests that still succeed, and what happens to the next.
    pub trouble: Option<(usize, Trouble)>,
    pub is_superseded: bool,
    /// Another Component waits to take the objects.
    pub has_successor: bool,
    pub signals: Vec<Signal>,
    pub process: Process,
    pub promises: Promises,
    /// What Freshet has done, such as `write app: two`.
    pub log: Vec<String>,
    /// The reasons of its Events.
    pub events: Vec<Reason>,
    pub status_writes: usize,
    pub record_writes: usize,
    /// The Component that this one may follow.
    pub leader: Option<Box<World>>,
    /// For a Component that follows this one.
    pub health_log: LeaderLog,
    pub start: Instant,
    pub elapsed: Duration,
}

/// All that a restart loses.
#[derive(Default)]
pub struct Process {
    pub state: State,
    /// What the next save puts into the record.
    pub items: Items,
    pub wake_at: Option<Instant>,
    /// The head that the cache last gave, and its source.
    head: Option<(SourceId, Head)>,
    /// The first pass of a process runs before the cache answers.
    has_asked: bool,
    was_unknown: bool,
}

impl World {
    /// A Component whose source has nothing yet.
    pub fn new() -> Self {
        let metadata = json!({
            "uid": "1", "namespace": "shop", "name": "app", "generation": 1, "resourceVersion": "1",
            "finalizers": ["example.com/other"],
        });
        let spec =
            json!({"source": {"http": {"url": "https://example.com/app"}}, "timeout": "60s"});
        Self {
            component: json!({"metadata": metadata, "spec": spec}),
            published: Vec::new(),
            secret: "",
            looked_up: "",
            cluster: Cluster::new(1),
            other_cluster: Cluster::new(2),
            record: None,
            down: BTreeSet::new(),
            trouble: None,
            is_superseded: false,
            has_successor: false,
            signals: Vec::new(),
            process: Process::default(),
            promises: Promises::default(),
            log: Vec::new(),
            events: Vec::new(),
            status_writes: 0,
            record_writes: 0,
            leader: None,
            health_log: LeaderLog::default(),
            start: Instant::now(),
            elapsed: Duration::ZERO,
        }
    }

    pub fn now(&self) -> Now {
        Now::new(self.start + self.elapsed, Timestamp::UNIX_EPOCH + self.elapsed)
    }

    pub fn observed(&self) -> ObservedComponent {
        ObservedComponent::new(&self.component)
    }

    /// For a change, which gives the Component a new resourceVersion.
    pub fn metadata(&mut self) -> &mut Value {
        let metadata = &mut self.component["metadata"];
        let version: u64 = metadata["resourceVersion"].as_str().unwrap().parse().unwrap();
        metadata["resourceVersion"] = (version + 1).to_string().into();
        metadata
    }

    pub fn source_id(&self) -> SourceId {
        SourceId::derive("http", &[&self.component["spec"]["source"].to_string()])
    }

    /// What the Component's source has now.
    pub fn offered(&self) -> Option<&'static str> {
        let id = self.source_id();
        self.published.iter().rfind(|(source, _)| *source == id).map(|(_, content)| *content)
    }

    pub fn restart(&mut self) {
        self.process = Process::default();
    }

    /// Runs passes until one has neither crashed nor changed what the next would observe.
    pub fn reconcile(&mut self) {
        for _ in 0..ENDLESS {
            let metadata = self.component["metadata"].clone();
            let has_asked = self.process.has_asked;
            match self.pass() {
                Err(Crash) => self.restart(),
                Ok(()) if has_asked && metadata == self.component["metadata"] => {
                    return self.note_health();
                }
                Ok(()) => {}
            }
        }
        panic!("the passes do not end");
    }

    pub fn wait(&mut self, duration: Duration) {
        let end = self.elapsed + duration;
        while self.process.wake_at.is_some_and(|at| at <= self.start + end) {
            self.wait_for_timer();
        }
        self.elapsed = self.elapsed.max(end);
    }

    pub fn wait_for_timer(&mut self) {
        if let Some(at) = self.process.wake_at {
            self.elapsed = (at - self.start).max(self.elapsed + Duration::from_millis(100));
            self.reconcile();
        }
    }

    fn pass(&mut self) -> Result<(), Crash> {
        self.elapsed += Duration::from_millis(1);
        let leader = self.observe_leader();
        let (mut observation, now) = (self.observe(), self.now());
        observation.leader = leader;
        let mut notices = self.process.state.start_pass(&observation, now);
        for count in 0.. {
            assert!(count < ENDLESS, "the pass does not end");
            let step = next(&self.process.state, &observation, now);
            if matches!(step, Step::Rest) {
                break;
            }
            let outcome = self.execute(step, &observation)?;
            notices.extend(self.process.state.advance(outcome, &observation, now));
        }
        let report = self.process.state.end_pass(&observation, &observation.component.status, now);
        self.process.wake_at = report.wake_at;
        for notice in notices {
            if let Notice::Event(event) = notice {
                self.events.push(event.reason);
            }
        }
        if let Some(status) = report.status {
            if self.request(|world| world.component["status"] = json!(status))? {
                self.status_writes += 1;
                self.events.extend(report.events.iter().map(|event| event.reason));
                self.check_status();
            } else {
                self.retry_soon();
            }
        }
        if self.process.items.has_failed_requests && report.watches.is_some_and(|it| it.objects) {
            self.retry_soon();
        }
        Ok(())
    }

    fn retry_soon(&mut self) {
        let soon = self.now().instant + Duration::from_secs(1);
        self.process.wake_at = Some(self.process.wake_at.map_or(soon, |at| at.min(soon)));
    }

    fn observe(&mut self) -> Observation {
        let component = self.observed();
        let id = self.source_id();
        let has_asked = std::mem::replace(&mut self.process.has_asked, true);
        self.process.head.take_if(|(source, _)| *source != id);
        let health = match self.offered() {
            _ if self.down.contains(&Part::Cache) => {
                SourceHealth::Unknown(Fault::new(Reason::CacheUnavailable, "the cache is down"))
            }
            _ if has_asked && self.down.contains(&Part::Origin) => {
                SourceHealth::Failing(Fault::new(Reason::OriginError, "the origin is down"))
            }
            Some(offered) if has_asked => {
                self.process.head = Some((id.clone(), content::head(offered)));
                SourceHealth::Fine
            }
            _ => SourceHealth::Unknown(Fault::new(Reason::Fetching, "no answer yet")),
        };
        let is_unknown = health.is_unknown();
        if std::mem::replace(&mut self.process.was_unknown, is_unknown) && !is_unknown {
            self.signals.push(Signal::Reconnected);
        }

        let spec = component.spec.as_ref().unwrap();
        let provider = spec
            .cluster_api
            .as_ref()
            .map(|it| json!({"spec": it, "files": [], "additionalManifests": ""}));
        let path = content::words_of(spec.path.as_deref().unwrap_or_default(), self.secret);
        let inputs = json!({"path": path, "tailoring": {"provider": provider}});
        let inputs: Inputs = serde_json::from_value(inputs).unwrap();
        let head = self.process.head.clone().map(|(_, head)| head);
        let source = if self.down.contains(&Part::Secret) {
            let fault = Fault::new(Reason::ServerError, "the Secret cannot be read");
            ObservedSource::new(Some(id), None, head, SourceHealth::Failing(fault))
        } else if self.down.contains(&Part::Include) && !is_unknown {
            let fault = Fault::new(Reason::OriginError, "an include is down");
            let head = head.map(|head| Head { content: None, ..head });
            ObservedSource::new(Some(id), Some(inputs), head, SourceHealth::Failing(fault))
        } else {
            ObservedSource::new(Some(id), Some(inputs), head, health)
        };
        let source = source.in_cache(true);
        self.promises.on_observation(&component, &source);
        let mut observation = Observation::new(Arc::new(component), source);
        observation.signals = std::mem::take(&mut self.signals);
        observation
    }

    /// Makes one request to the API server. Returns whether it is known to have succeeded.
    pub fn request(&mut self, effect: impl FnOnce(&mut Self)) -> Result<bool, Crash> {
        let trouble = self.trouble.take_if(|(left, _)| *left == 0).map(|(_, trouble)| trouble);
        self.trouble.iter_mut().for_each(|(left, _)| *left -= 1);
        match trouble {
            Some(Trouble::Crash) => return Err(Crash),
            Some(Trouble::Failure) => {}
            Some(Trouble::LostAnswer) | None => effect(self),
        }
        Ok(trouble.is_none())
    }
}
