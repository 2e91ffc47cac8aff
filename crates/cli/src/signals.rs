//! Leaving no temporary file behind on Ctrl-C.

#[cfg(unix)]
pub(crate) fn clean_up_on_interrupt() {
    use signal_hook::consts::{SIGINT, SIGTERM};

    // Without a handler an interrupt still ends the process, and harms no output.
    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        for signal in signals.forever() {
            feedline::io::discard_unfinished_outputs();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}

#[cfg(not(unix))]
pub(crate) fn clean_up_on_interrupt() {}
