//! Changes that succeed with kubectl or Helm.
