//! Why a pod is not ready.
