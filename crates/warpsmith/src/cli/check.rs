//! `warpsmith check`.

use clap::Args;

use super::compile::Source;
use super::run::LaunchFile;
use super::{files, progress};
use crate::Error;
use crate::run::{Event, check_stages};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    launch: LaunchFile,
}

impl Arguments {
    pub fn run(self) -> Result<(), Error> {
        let options = self.source.options()?;
        let program = self.source.read()?;
        let (launch, _) = self.launch.read()?;
        let progress = progress::start("the input".into(), Some(1));
        let mut show = |event: Event| match event {
            Event::Stage(name, stages) => {
                progress.set_length(stages as u64);
                progress.set_message(name.to_owned());
                progress.inc(1);
            }
            Event::Warning(warning) => progress.suspend(|| files::warn(warning)),
        };
        let stages = check_stages(&program.inputs(), &options, &launch, &mut show)?;
        drop(progress);
        files::print(format!("the buffers are the same after each of {stages} stages\n"))
    }
}
