//! The command line that does the same as an action.

use std::path::Path;

use kube::config::Kubeconfig;

/// What a command needs to reach the same cluster and the same cache, as the words of a command line.
#[derive(Debug, Clone, Default)]
pub struct CommandFlags {
    /// Those that choose the cluster.
    pub cluster: Vec<String>,
    /// Those that say where the cache is.
    pub cache: Vec<String>,
}

impl CommandFlags {
    /// A `freshet` command with these words and the flags for the cluster, quoted for a POSIX shell.
    pub fn command(&self, words: &[&str]) -> String {
        self.command_of("freshet", words)
    }

    /// As [`Self::command`], for kubectl too, which has the same flags.
    pub(super) fn command_of(&self, program: &str, words: &[&str]) -> String {
        let flags = self.cluster.iter().map(String::as_str);
        // Only a NUL cannot be quoted, and no name or flag has one.
        shlex::try_join([program].iter().chain(words).copied().chain(flags)).unwrap_or_default()
    }
}

/// The current context of `file`, or else of `KUBECONFIG`. It may be another by the time a person runs
/// a command that was shown, so that command should name it.
pub fn current_context(file: Option<&Path>) -> Option<String> {
    file.map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok()?.current_context
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_of_a_command() {
        let flags =
            CommandFlags { cluster: vec!["--context".into(), "a b".into()], cache: Vec::new() };
        let command = flags.command(&["pause", "role/a; $(c)"]);
        assert_eq!(command, "freshet pause 'role/a; $(c)' --context 'a b'");
    }
}
