//! Solver processes that read SMT-LIB on their standard input, kept alive between queries.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::support::error::{Error, ErrorKind};
use crate::support::program;

/// What we ask the solver to echo at the end of each reply.
const END: &str = "eqmir-end";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Unsat,
    /// With the values that were asked for.
    Sat(Vec<String>),
    Unknown(String),
}

pub(super) struct Solvers<'a> {
    command: &'a str,
    timeout: Duration,
    idle: Mutex<Vec<Process>>,
}

/// Threads do the reading and writing, so that a solver that hangs cannot hang us.
struct Process {
    child: Child,
    input: Sender<String>,
    output: Receiver<String>,
}

impl Process {
    /// What to say once its output has ended.
    fn crash(&mut self) -> String {
        let _ = self.child.kill();
        match self.child.wait() {
            Ok(status) => format!("the solver crashed ({status})"),
            Err(error) => format!("the solver crashed ({error})"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl<'a> Solvers<'a> {
    pub fn new(command: &'a str, timeout: Duration) -> Self {
        Self { command, timeout, idle: Mutex::default() }
    }

    fn spawn(&self) -> std::io::Result<Child> {
        let mut words = self.command.split_whitespace();
        let mut command = program::command(words.next().unwrap_or_default())?;
        command.args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        program::spawn(&mut command)
    }

    fn start(&self) -> Result<Process, Error> {
        let mut child = self.spawn().map_err(|error| {
            Error::new(ErrorKind::Io, format!("cannot run the solver `{}`: {error}", self.command))
                .with_hint("install Z3, or name another with `--solver`")
        })?;
        let (input, requests) = channel::<String>();
        let (replies, output) = channel();
        if let (Some(mut stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) {
            std::thread::spawn(move || {
                requests.iter().try_for_each(|text| stdin.write_all(text.as_bytes()))
            });
            let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
            std::thread::spawn(move || lines.try_for_each(|line| replies.send(line)));
        }
        Ok(Process { child, input, output })
    }

    fn ask(&self, process: &mut Process, text: &str) -> Result<String, String> {
        let start = Instant::now();
        let mut reply = String::new();
        // A solver that has gone is noticed when we read.
        let _ = process.input.send(format!("{text}\n(echo \"{END}\")\n"));
        loop {
            let left = self.timeout.checked_sub(start.elapsed()).ok_or(RecvTimeoutError::Timeout);
            match left.and_then(|left| process.output.recv_timeout(left)) {
                Ok(line) if line.trim().trim_matches('"') == END => return Ok(reply.trim().into()),
                Ok(line) => reply += &format!("{line}\n"),
                Err(RecvTimeoutError::Timeout) => {
                    return Err(format!("the solver gave no answer in {:?}", self.timeout));
                }
                Err(_) => return Err(process.crash()),
            }
        }
    }

    /// The error is that the solver cannot be started.
    pub fn solve(&self, query: &str, shown: &[&str]) -> Result<Answer, Error> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let mut process = reused.map_or_else(|| self.start(), Ok)?;
        let text = format!("(reset)\n(set-option :produce-models true)\n{query}(check-sat)");
        // Any other output, such as an error about one assertion, makes the verdict worthless.
        let answer = self.ask(&mut process, &text).and_then(|reply| match &*reply {
            "unsat" => Ok(Answer::Unsat),
            "sat" => {
                let values = shown.iter().map(|name| {
                    Ok(readable(&self.ask(&mut process, &format!("(get-value ({name}))"))?))
                });
                values.collect::<Result<_, String>>().map(Answer::Sat)
            }
            other => Err(format!("the solver said `{}`", other.lines().next().unwrap_or_default())),
        });
        if answer.is_ok() {
            idle().push(process);
        }
        Ok(answer.unwrap_or_else(Answer::Unknown))
    }
}

/// The value in a reply such as `((t1 #x00ff))`, in hexadecimal.
fn readable(reply: &str) -> String {
    let word = reply.trim_end_matches(')').rsplit(char::is_whitespace).next().unwrap_or_default();
    match (word.strip_prefix("#x"), word.strip_prefix("#b")) {
        (Some(digits), _) => format!("0x{digits}"),
        (_, Some(digits)) if let Ok(value) = u128::from_str_radix(digits, 2) => {
            format!("0x{value:00$x}", digits.len().div_ceil(4))
        }
        _ => reply.into(),
    }
}
