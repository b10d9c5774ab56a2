//! On SIGINT, SIGTERM or SIGHUP, ends every process that the command started, removes its temporary
//! files, and then dies of the signal.
//!
//! Children stay in our process group, so that job control and the terminal treat them as without us.
//! A signal that is sent to us alone therefore has to be passed on to each.

use std::ffi::c_int;
use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

use rustc_hash::FxHashSet;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System};

use super::scratch::Cleaner;
use crate::support::program::{IS_INTERRUPTED, stop_steps};

/// How long processes get to remove their own half-written files.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

pub(super) fn watch() -> io::Result<()> {
    let ignored = ignored_signals().unwrap_or(0);
    let mut watched = vec![SIGINT, SIGTERM, SIGHUP];
    watched.retain(|signal| ignored & (1 << (signal - 1)) == 0);
    let mut signals = Signals::new(&watched)?;
    // Ctrl-C also ends a child at once. The flag is up before anyone can take that for its failure.
    for signal in watched {
        signal_hook::flag::register(signal, IS_INTERRUPTED.clone())?;
    }
    thread::Builder::new().spawn(move || signals.forever().for_each(die_of))?;
    Ok(())
}

/// A bit for each signal that we were started to ignore, as by `nohup`.
fn ignored_signals() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}

fn die_of(signal: c_int) {
    stop_steps();
    end_descendants();
    drop(Cleaner);
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

fn end_descendants() {
    let start = Instant::now();
    let own = Pid::from_u32(process::id());
    // A process stays in here when its parent has ended. Parents come first: clang takes the end of
    // a child for a failure, and then deletes the output of an earlier run.
    let mut family = vec![own];
    let mut asked = FxHashSet::default();
    let Ok(mut system) = System::new() else { return };
    while start.elapsed() < 2 * GRACE {
        let details = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        family.retain(|&pid| system.process(pid).is_some());
        add_descendants(&system, &mut family);
        let mut is_any_alive = false;
        for process in family.iter().filter_map(|&pid| system.process(pid)) {
            if process.pid() == own || process.status() == ProcessStatus::Zombie {
                continue;
            }
            is_any_alive = true;
            if start.elapsed() > GRACE {
                process.kill();
            } else if asked.insert(process.pid()) {
                process.kill_with(Signal::Term);
            }
        }
        if !is_any_alive {
            return;
        }
        thread::sleep(POLL);
    }
}

fn add_descendants(system: &System, family: &mut Vec<Pid>) {
    let mut waiting = family.clone();
    while let Some(parent) = waiting.pop() {
        for (&pid, process) in system.processes() {
            if process.parent() == Some(parent) && !family.contains(&pid) {
                family.push(pid);
                waiting.push(pid);
            }
        }
    }
}
