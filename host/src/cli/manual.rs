//! `gpulse completions` and `gpulse man`, made from the same declarations as `--help`.

use std::io::{self, Write};

use clap_mangen::Man;

#[derive(Debug, clap::Args)]
pub(super) struct CompletionArgs {
    /// The shell
    shell: clap_complete::Shell,
}

pub(super) fn completions(args: &CompletionArgs, mut command: clap::Command) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "gpulse", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// Prints one page, with a section for each command.
pub(super) fn man(command: clap::Command) -> anyhow::Result<()> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    let top = Man::new(command.clone());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_description_section(&mut page)?;
    for subcommand in command.get_subcommands() {
        let mut body = Vec::new();
        let part = Man::new(subcommand.clone());
        part.render_synopsis_section(&mut body)?;
        part.render_description_section(&mut body)?;
        part.render_options_section(&mut body)?;
        writeln!(page, ".SH \"GPULSE {}\"", subcommand.get_name().to_uppercase())?;
        page.extend(String::from_utf8_lossy(&body).replace("\n.SH ", "\n.SS ").bytes());
    }
    top.render_extra_section(&mut page)?;
    Ok(io::stdout().write_all(&page)?)
}
