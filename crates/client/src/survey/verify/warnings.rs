//! What can make two servers differ later, or has made them differ outside the module's keys.

use super::side::Side;
use crate::text::counted;

pub fn about(sides: &[Side; 2]) -> Vec<String> {
    let [old, new] = sides;
    let mut warnings = settings(old, new);
    for (side, other) in [(old, new), (new, old)] {
        warnings.extend(dropped_writes(side));
        if side.has_bloomline && other.has_redisbloom {
            warnings.extend(beside_redisbloom(side));
        }
    }
    warnings
}

/// Compares the settings. They matter because RedisBloom propagates an add that creates a key
/// without the defaults that it used.
fn settings(old: &Side, new: &Side) -> Vec<String> {
    if let Some(side) = [old, new].iter().find(|side| side.settings.is_empty()) {
        let name = side.name;
        return vec![format!(
            "the {name} server does not show its settings; compare the loadmodule lines"
        )];
    }
    let difference = |(name, value)| {
        let other = new.settings.get(name).filter(|&other| other != value)?;
        Some(format!("{name} is {value} on the old server and {other} on the new"))
    };
    old.settings.iter().filter_map(difference).collect()
}

/// A replica drops a whole transaction if it lacks one of the commands, and its link stays up.
fn dropped_writes(side: &Side) -> Vec<String> {
    let count = |field| side.info.get(field).trim_start_matches("count=").parse().unwrap_or(0);
    let (name, mut warnings) = (side.name, Vec::new());
    let refused = count("unexpected_error_replies");
    // Clients' own transactions count among the aborted ones, and never among the unexpected.
    let dropped = count("errorstat_EXECABORT").min(refused);
    if dropped > 0 {
        let dropped = counted(dropped, "transaction");
        warnings.push(format!(
            "the {name} server has dropped {dropped} from its primary, with the writes to keys of \
             every type in them; unless it has had a full resync since, it needs one"
        ));
    } else if refused > 0 {
        let refused = counted(refused, "command");
        warnings.push(format!(
            "the {name} server has refused {refused} from its primary; its log has them as CRITICAL"
        ));
    }
    warnings
}

fn beside_redisbloom(side: &Side) -> Vec<String> {
    let (name, mut warnings) = (side.name, Vec::new());
    if side.makes_native_keys {
        warnings.push(format!(
            "the {name} server makes native keys, which RedisBloom cannot follow; set bf-format to \
             redisbloom until the last RedisBloom node is gone"
        ));
    }
    if side.native_keys > 0 {
        let keys = counted(side.native_keys, "native key");
        warnings.push(format!(
            "the {name} server has {keys}; a RedisBloom replica holds something else there, and exits \
             at its next full resync"
        ));
    }
    warnings
}
