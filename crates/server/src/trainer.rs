//! Training in a child process, so that neither its memory nor its faults are the server's.
//!
//! The child is the server's own program. It reads the data folder, writes no file, and answers on its standard output.
//! It ends when its standard input closes, which it does however the server dies.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Output, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use masthead_lab::workshop::{Error, Job, Journal, Made};
use masthead_store::disk::Folder;
use masthead_store::{Archive, Secrets};
use rustix::process::{Resource, Rlimit, setpriority_process, setrlimit};

/// The command by which a program that runs a server must reach [`train_for_server`]. It takes the arguments in order.
pub const TRAINER_COMMAND: &str = "train-for-server";
const LOWEST_PRIORITY: i32 = 19;
/// Other models wait for this one.
const MOST_HOURS: u64 = 6;

/// The server's side.
pub(crate) fn run(data: &Path, job: &Job) -> Result<Made, String> {
    let Output { status, stdout, stderr } =
        start_and_wait(data, job).map_err(|cause| format!("cannot start the training process: {cause}"))?;
    if status.success() {
        return postcard::from_bytes(&stdout).map_err(|cause| format!("the training process answered amiss: {cause}"));
    }
    let said = String::from_utf8_lossy(&stderr);
    Err(match said.rsplit_once("error: ") {
        Some((_, reason)) if status.code() == Some(1) => reason.trim().into(),
        _ => format!("the training process ended with {status} {:.1000}", said.trim()).trim_end().into(),
    })
}

fn start_and_wait(data: &Path, job: &Job) -> io::Result<Output> {
    // This name leads to the running program even after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { env::current_exe()? };
    let mut command = Command::new(program);
    command.arg0("masthead").args([TRAINER_COMMAND, "--"]).arg(data).arg(&job.name).arg(job.seed.to_string());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let _lifeline = child.stdin.take();
    child.wait_with_output()
}

/// The child's side. Call it before any thread pool is started, so that the pool inherits its priority.
pub fn train_for_server(data: &Path, model: &str, seed: u64) -> Result<(), Error> {
    thread::spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        process::exit(1);
    });
    thread::spawn(|| {
        thread::sleep(Duration::from_secs(MOST_HOURS * 3_600));
        eprintln!("error: training was stopped after {MOST_HOURS} hours; give it fewer sweeps or a lower rank");
        process::exit(1);
    });
    lower_priority();
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    // If memory runs out, Linux is to end this process and not the server.
    fs::write("/proc/self/oom_score_adj", "1000").ok();

    let folder = Folder::visit(data);
    let job = Job::new(Archive::open(&folder)?.state(), model, seed);
    let job = job.ok_or_else(|| Error::Training(format!("the site has no model `{model}` in use")))?;
    let made = job.make(&Journal { folder: data.into(), users: Secrets::open(&folder, None)?.user_hasher() })?;
    let (answer, mut server) = (postcard::to_vec(&made).expect("models serialise"), io::stdout());
    server.write_all(&answer).and_then(|()| server.flush()).map_err(|cause| Error::Training(cause.to_string()))
}

pub(crate) fn lower_priority() {
    setpriority_process(None, LOWEST_PRIORITY).ok();
}
