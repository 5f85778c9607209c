//! What a Notifier says, and how it is sent.
