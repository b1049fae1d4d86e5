//! `cancel`: cancels a planned hold or sleep.

use clusternap_core::commands::wish::Wish;

use crate::args::{CancelArgs, Namespaces, Target};
use crate::change::change;
use crate::remote::Server;
use crate::session::{CommandResult, Session};

pub(crate) async fn cancel(session: &Session, server: Option<&Server>, args: CancelArgs) -> CommandResult {
    let namespaces = Namespaces {
        namespace: args.name.or(args.namespace),
        ..Namespaces::default()
    };
    let target = Target {
        namespaces,
        holder: args.holder,
        yes: args.yes,
    };
    change(session, server, &target, Wish::Cancel { id: args.id }).await
}
