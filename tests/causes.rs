//! Why a workload is not healthy.
