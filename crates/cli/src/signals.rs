//! Leaving no temporary file or unfinished upload behind when a signal ends the command.

#[cfg(unix)]
pub(crate) fn clean_up_on_interrupt() {
    use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};

    // Batch schedulers send the last four when a job's time is up.
    let fatal = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU];
    let heeded = fatal.into_iter().filter(|&signal| !is_ignored(signal));
    // Without a handler a signal still ends the process, and harms no output.
    let Ok(mut signals) = signal_hook::iterator::Signals::new(heeded) else { return };
    std::thread::spawn(move || {
        let end = |signal| drop(signal_hook::low_level::emulate_default_handler(signal));
        for (earlier, signal) in signals.forever().enumerate() {
            // Cleaning up may wait for a store that is down, so a second Ctrl-C does without.
            if earlier > 0 && signal == SIGINT {
                end(signal);
            }
            std::thread::spawn(move || {
                feedline::io::discard_unfinished_outputs();
                end(signal);
            });
        }
    });
}

/// Whether the command was started to outlast this signal, as by `nohup`.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
pub(crate) fn clean_up_on_interrupt() {}
