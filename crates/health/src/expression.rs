//! Health rules that users write in CEL.
