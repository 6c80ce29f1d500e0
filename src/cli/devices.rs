use anyhow::Result;
use serde_json::json;

use super::Context;
use super::status::describe_peer;

/// List the paired devices, or shut one out
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain devices\n  brain devices remove old-laptop")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Shut a device out for good. It keeps the notes that it already has
    #[command(after_help = "Example:\n  brain devices remove old-laptop")]
    Remove { name: String },
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    if let Some(Action::Remove { name }) = args.action {
        let name = context.client()?.remove_device(name)?;
        return context.report(&json!({"removed": name}), || {
            format!("{name} is shut out. A device that is off accepts it until it next syncs.")
        });
    }
    let status = context.client()?.status()?;
    let peers = status.peers.iter().map(
        |peer| json!({"name": peer.name, "self": false, "connected": peer.connected, "last_synced": peer.last_synced}),
    );
    let own = json!({"name": status.device, "self": true, "connected": true, "last_synced": null});
    context.report(&[own].into_iter().chain(peers).collect::<Vec<_>>(), || {
        let lines =
            [format!("{}: this device", status.device)].into_iter().chain(status.peers.iter().map(describe_peer));
        lines.collect::<Vec<_>>().join("\n")
    })
}
