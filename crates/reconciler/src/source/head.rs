//! The head of a source with all its files, for a reader that renders nothing.

use freshet_lifecycle::ObservedComponent;
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_render::SourceFiles;

use super::{Access, ResolvedSource, SourceResolver};
use crate::read_set::read_blob;
use crate::trust::Trust;

impl ResolvedSource {
    pub fn digest(&self) -> Option<Digest> {
        self.head.as_ref().map(|head| head.digest)
    }
}

impl SourceResolver {
    /// As [`Self::resolve`], with no inputs and no includes.
    pub async fn resolve_head(&mut self, reader: &ObservedComponent) -> ResolvedSource {
        let earlier = self.subscription.take();
        let spec = match &reader.spec {
            Ok(spec) => spec,
            Err(fault) => return ResolvedSource::failing(None, fault.clone()),
        };
        let is_refresh = reader.refresh.is_some() && reader.refresh != self.handled_refresh;
        self.handled_refresh.clone_from(&reader.refresh);
        let (context, wake) = (self.context.clone(), self.wake.clone());
        let trust = Trust::of(&reader.namespace, &context.args);
        let access = Access { context: &context, trust: &trust, spec, wake: &wake, is_refresh };
        let source = self.read_source(reader, &access, earlier).await;
        let mut source = source.unwrap_or_else(|fault| ResolvedSource::failing(None, fault));
        self.drop_unused_readers();
        if let Some(subscription) = self.subscription.as_ref().filter(|_| is_refresh) {
            subscription.refresh();
        }
        self.follow_subscription(&mut source);
        source
    }

    pub async fn files_of(&self, source: &ResolvedSource) -> Result<SourceFiles, Fault> {
        let no_head = || Fault::new(Reason::ContentUnavailable, "the source has not answered");
        let digest = source.digest().ok_or_else(no_head)?;
        let (context, memory) = (&self.context, &self.read_sets.memory);
        let read = || async {
            match &source.local {
                Some(local) => local.read(memory).await,
                None => {
                    read_blob(context, digest, memory, self.subscription(), source.outage.as_ref())
                        .await
                }
            }
        };
        context.open_sources.open(digest, read, context.args.limits.limits(), memory).await
    }
}
