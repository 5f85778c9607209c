//! The terminal in which a reader follows a page of the manual.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use freshet_testbed::{Process, Scratch, wait_for};

use super::notes::Terminal;
use crate::root;
use crate::transcript::Step;

/// As long as `helm install --wait` takes at most.
const STEP_TIMEOUT: Duration = Duration::from_mins(5);

/// Runs the files `1`, `2`, … of a folder as they appear, in one shell, so that a step has the
/// variables and the background jobs of the steps before it.
const READER: &str = r#"
trap 'echo "== the step has failed"' EXIT
cd "$CHECKOUT"
for ((number = 1; ; number++)); do
  until [[ -e $STEPS/$number ]]; do sleep 0.05; done
  source "$STEPS/$number"
  echo "== the step has ended"
done
"#;

/// The one terminal in which a reader types every step.
pub struct Shell {
    process: Process,
    steps: Scratch,
    count: usize,
}

impl Shell {
    pub fn start(terminal: &Terminal) -> Result<Self> {
        let steps = Scratch::new()?;
        let mut bash = terminal.shell(READER)?;
        bash.env("CHECKOUT", root()).env("STEPS", steps.path()).env("TMPDIR", steps.path());
        Ok(Self { process: Process::start(&steps, "shell", bash)?, steps, count: 0 })
    }

    /// Runs a step, checks what it printed, and returns that.
    pub async fn follow(&mut self, step: &Step) -> Result<String> {
        if step.is_repeated {
            // A failed command has ended the shell, so only a different output is tried again.
            let attempt = async || match self.run(step).await {
                Ok(printed) => step.check(&printed).map(|()| Ok(printed)),
                failed => Ok(failed),
            };
            return wait_for("the output", attempt).await?;
        }
        let printed = self.run(step).await?;
        step.check(&printed)?;
        Ok(printed)
    }

    async fn run(&mut self, step: &Step) -> Result<String> {
        let (start, began) = (self.process.log().len(), Instant::now());
        self.count += 1;
        let next = self.steps.path().join(self.count.to_string());
        fs::rename(self.steps.write("next", &step.commands)?, next)?;
        let printed = || self.process.log().split_off(start);
        while !printed().contains("== the step has ended\n") {
            let text = printed();
            ensure!(!text.contains("== the step has failed"), "a command failed:\n{text}");
            ensure!(began.elapsed() < STEP_TIMEOUT, "the commands did not end:\n{text}");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let printed = || printed().replace("== the step has ended\n", "");
        if step.commands.trim_end().ends_with('&') {
            // The page tells its reader to wait for this output.
            wait_for("the background job", async || step.check(&printed())).await?;
        }
        Ok(printed())
    }
}
