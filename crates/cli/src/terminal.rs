//! Standard error: notes, errors and the progress bar.

use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use feedline::io::options::Spelling;
use feedline::io::text::printable;
use feedline::{Context, Error};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A job that ends sooner than this shows no bar.
const FIRST_DRAW: Duration = Duration::from_millis(300);
const REDRAW: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub(crate) struct Terminal {
    bar: ProgressBar,
    quiet: bool,
}

impl Terminal {
    pub(crate) fn new(quiet: bool) -> Self {
        Self { bar: ProgressBar::hidden(), quiet }
    }

    pub(crate) fn listener(&self) -> impl Fn(&str) + Send + Sync + use<> {
        let terminal = self.clone();
        move |note| terminal.say(&format!("note: {}", Spelling::Flag.apply(note)))
    }

    pub(crate) fn say(&self, message: &str) {
        if !self.quiet {
            self.print(message);
        }
    }

    pub(crate) fn error(&self, error: Error) {
        self.print(&format!("error: {}", error.spelt(Spelling::Flag)));
    }

    fn print(&self, line: &str) {
        let _ = self.beside_progress(|| writeln!(stderr(), "{}", printable(line)));
    }

    /// Takes the bar off the screen while `print` runs.
    pub(crate) fn beside_progress<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }

    /// Runs `job`, and meanwhile draws the context's progress if standard error is a terminal.
    pub(crate) fn with_progress<T>(
        &self,
        context: &Context,
        shown: bool,
        job: impl FnOnce() -> T,
    ) -> T {
        if self.quiet || !shown || !stderr().is_terminal() {
            return job();
        }
        std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                let mut pause = FIRST_DRAW;
                while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                    self.draw(context.progress());
                    pause = REDRAW;
                }
                self.bar.finish_and_clear();
            });
            job()
        })
    }

    fn draw(&self, (done, expected): (u64, Option<u64>)) {
        let template = match expected {
            Some(_) => "{bar:32} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left",
            None => "{spinner} {bytes}, {bytes_per_sec}",
        };
        if self.bar.is_hidden() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        if done < self.bar.position() {
            self.bar.reset(); // Another pass has begun.
        }
        self.bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
        self.bar.update(|state| {
            state.set_len(expected.unwrap_or(0).max(done));
            state.set_pos(done);
        });
    }
}
