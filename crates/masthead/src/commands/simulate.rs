//! `masthead simulate`

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use masthead_engine::Span;
use masthead_lab::simulate::{PolicyResult, Settings, Simulation};
use serde::Serialize;

use crate::config_file::ConfigFile;
use crate::output::{gain, print, print_json, print_table};
use crate::progress::Bar;

const WORLD: &str = "The simulated site";

#[derive(clap::Args)]
pub struct Arguments {
    /// A policy to run; repeat it for more. `editorial` and `random` always run [default: the config's, or auto]
    #[arg(long = "policy", value_name = "NAME", value_delimiter = ',')]
    policies: Vec<String>,
    /// Write the first policy's traffic as an impression table
    #[arg(long, value_name = "LOG")]
    out: Option<PathBuf>,
    /// Write the items as a table
    #[arg(long, value_name = "FILE")]
    items_out: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigFile,
    /// Picks the stories, the readers and their luck
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Print one JSON document
    #[arg(long)]
    json: bool,

    /// Days of traffic
    #[arg(long, value_name = "N", help_heading = WORLD, default_value_t = 7)]
    days: u64,
    /// Page views a day
    #[arg(long, value_name = "N", help_heading = WORLD, default_value_t = Settings::DEFAULT.visits_a_day)]
    visits_a_day: u64,
    /// People who make the visits [default: half the visits of a day]
    #[arg(long, value_name = "N", help_heading = WORLD)]
    users: Option<u32>,
    /// The share of users whose id, age, gender and habits are unknown
    #[arg(long, value_name = "SHARE", help_heading = WORLD, default_value_t = Settings::DEFAULT.anonymous)]
    anonymous: f64,
    /// The site knows no feature of any user
    #[arg(long, help_heading = WORLD)]
    no_features: bool,
    /// Modules on the page, each with items of its own
    #[arg(long, value_name = "N", help_heading = WORLD, default_value_t = Settings::DEFAULT.modules)]
    modules: usize,
    /// Live items in each module
    #[arg(long, value_name = "N", help_heading = WORLD, default_value_t = Settings::DEFAULT.pool)]
    pool: usize,
    /// Slots in each module
    #[arg(long, value_name = "N", help_heading = WORLD, default_value_t = Settings::DEFAULT.slots)]
    slots: usize,
    /// How long the average item lives
    #[arg(long, value_name = "TIME", help_heading = WORLD, default_value_t = Settings::DEFAULT.lifetime)]
    lifetime: Span,
    /// The click rate of a typical new item in slot 1
    #[arg(long, value_name = "RATE", help_heading = WORLD, default_value_t = Settings::DEFAULT.click_rate)]
    click_rate: f64,
    /// The median time from a visit to its click
    #[arg(long, value_name = "TIME", help_heading = WORLD, default_value_t = Settings::DEFAULT.click_delay)]
    click_delay: Span,
    /// The correlation between the editors' opinion of an item and its quality
    #[arg(long, value_name = "R", help_heading = WORLD, default_value_t = Settings::DEFAULT.editors_skill)]
    editors_skill: f64,
    /// How far the stories of a page draw clicks from each other; 0.2 about halves them on a page of two modules
    #[arg(long, value_name = "N", help_heading = WORLD, default_value_t = Settings::DEFAULT.rivalry)]
    rivalry: f64,
}

#[derive(Serialize)]
struct Document<'a> {
    simulated: bool,
    seed: u64,
    days: u64,
    settings: Settings,
    results: &'a [PolicyResult],
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { days, seed, ref out, ref items_out, .. } = arguments;
    let settings = arguments.settings();
    let policies = arguments.config.policies(&arguments.policies, false);
    let simulation = Simulation::new(settings.clone(), days, &arguments.config.load()?, &policies, seed)
        .map_err(|refusal| anyhow!("--{}: {}", refusal.field.replace('_', "-"), refusal.reason))?;

    let bar = Bar::of_steps("Simulating");
    let (results, items) =
        simulation.run_with_items(out.as_deref(), items_out.as_deref(), |done, total| bar.set(done, total))?;
    drop(bar);

    if let Some(out) = out {
        eprintln!("Wrote {} rows served by `{}` to {}", results[0].rows, results[0].policy, out.display());
    }
    if let Some((count, path)) = items.zip(items_out.as_ref()) {
        eprintln!("Wrote {count} items to {}", path.display());
    }
    let document = Document { simulated: true, seed, days, settings, results: &results };
    if arguments.json { print_json(&document) } else { print_text(&document) }
}

impl Arguments {
    fn settings(&self) -> Settings {
        let settings = Settings {
            visits_a_day: self.visits_a_day,
            users: self.users,
            anonymous: self.anonymous,
            no_features: self.no_features,
            modules: self.modules,
            pool: self.pool,
            slots: self.slots,
            lifetime: self.lifetime,
            click_rate: self.click_rate,
            click_delay: self.click_delay,
            editors_skill: self.editors_skill,
            rivalry: self.rivalry,
        };
        Settings { users: Some(settings.users()), ..settings }
    }
}

fn print_text(Document { seed, days, settings, results, .. }: &Document<'_>) -> Result<()> {
    let Settings { visits_a_day, modules, pool, slots, .. } = settings;
    print(format_args!(
        "Simulated traffic: days {days}, visits a day {visits_a_day}, modules {modules}, pool {pool}, slots {slots}, \
         seed {seed}\n"
    ))?;
    let header = [
        "policy",
        "visits",
        "clicks",
        "expected clicks",
        "hours read",
        "clicks a row",
        "over random",
        "over editorial",
    ];
    let row = |result: &PolicyResult| {
        let lift = |lift: f64, over| gain((result.policy != over).then_some(lift));
        vec![
            result.policy.clone(),
            result.visits.to_string(),
            result.clicks.to_string(),
            format!("{:.0}", result.expected_clicks),
            format!("{:.1}", result.expected_seconds / 3_600.0),
            format!("{:.3}%", 100.0 * result.ctr),
            lift(result.over_random, "random"),
            lift(result.over_editorial, "editorial"),
        ]
    };
    print_table(&header, 1, results.iter().map(row))?;
    print("\nLifts are in expected clicks. A learning policy's row includes the traffic of its other buckets.")
}
