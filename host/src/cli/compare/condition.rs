//! The text of a `--fail-if` condition.

use std::cmp::Ordering;

use gpulse_report::compare::{Condition, Figure, Limit, Quantity};

use crate::cli::units;

/// Parses a figure, `>` or `<`, and a quantity or a signed percentage.
pub(super) fn parse(text: &str) -> Result<Condition, String> {
    // A phase's name may hold any character, so the condition is split from its end.
    let Some((left, right)) = text.rsplit_once(['>', '<']) else {
        return Err("it has no > or <\nhint: put it in quotes, as in 'energy>+5%', or the shell takes the >".into());
    };
    let ordering = if text[left.len()..].starts_with('>') { Ordering::Greater } else { Ordering::Less };
    let figure = figure(left.trim())?;
    let limit = limit(right.trim(), figure.quantity)?;
    Ok(Condition { text: text.to_owned(), figure, ordering, limit })
}

fn figure(text: &str) -> Result<Figure, String> {
    let (phase, name) = match text.strip_prefix("phase:").and_then(|rest| rest.rsplit_once(':')) {
        Some((phase, name)) => (Some(phase.to_owned()), name),
        None => (None, text),
    };
    match Quantity::ALL.into_iter().find(|quantity| quantity.name() == name) {
        Some(Quantity::EnergyEach | Quantity::EnergyPerItem) if phase.is_none() => {
            Err(format!("{name} is a figure of a phase\nhint: write phase:NAME:{name}"))
        }
        Some(quantity) => Ok(Figure { phase, quantity }),
        None => {
            let names = Quantity::ALL.map(Quantity::name).join(", ");
            Err(format!("no such figure\nhint: the figures are {names}; put phase:NAME: before that of a phase"))
        }
    }
}

fn limit(text: &str, quantity: Quantity) -> Result<Limit, String> {
    let percent = |text: &str| units::scaled(text, &[("%", 1.0)]);
    match (text.strip_prefix('+'), text.strip_prefix('-')) {
        (None, None) if quantity == Quantity::GpuUtil || !text.ends_with('%') => {
            return absolute(text, quantity).map(Limit::Absolute);
        }
        (Some(rise), _) => percent(rise),
        (_, Some(fall)) => percent(fall).map(|fall| 0.0 - fall),
        _ => None,
    }
    .map(Limit::Change)
    .ok_or_else(|| "a change from the baseline is a percentage with a sign, such as +5% or -5%".to_owned())
}

fn absolute(text: &str, quantity: Quantity) -> Result<f64, String> {
    const ENERGY: &[(&str, f64)] =
        &[("", 1.0), ("mJ", 1e-3), ("J", 1.0), ("kJ", 1e3), ("MJ", 1e6), ("Wh", 3.6e3), ("kWh", 3.6e6)];
    let (value, expected) = match quantity {
        Quantity::Wall => return units::duration(text).map(|time| time.as_secs_f64()),
        Quantity::PeakMemory => return units::bytes(text).map(|bytes| bytes as f64),
        Quantity::GpuUtil => (units::scaled(text, &[("", 1.0), ("%", 1.0)]), "a percentage, such as 60"),
        Quantity::Power => (units::scaled(text, &[("", 1.0), ("W", 1.0), ("kW", 1e3)]), "a power, such as 400W"),
        _ => (units::scaled(text, ENERGY), "an energy, such as 500J, 13kJ or 2kWh"),
    };
    value.ok_or_else(|| format!("expected {expected}, or a change such as +5%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_a_quantity_or_a_signed_percentage() {
        for (text, limit) in [
            ("energy>+5%", Limit::Change(5.0)),
            ("gpu_util < -2.5 %", Limit::Change(-2.5)),
            ("energy>1.5kJ", Limit::Absolute(1500.0)),
            ("wall>1m30s", Limit::Absolute(90.0)),
            ("peak_mem>2GiB", Limit::Absolute(2_147_483_648.0)),
            ("gpu_util<60", Limit::Absolute(60.0)),
            ("gpu_util<60%", Limit::Absolute(60.0)),
        ] {
            assert_eq!(parse(text).map(|condition| condition.limit), Ok(limit), "{text}");
        }
        for bad in ["energy", "energy>5%", "energy>+5", "energy>=5", "heat>1", "wall>5kJ", "energy_each>1", "energy>"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_phase_s_name_may_hold_the_separators() {
        let condition = parse("phase:a:b>c:energy_per_item<3mJ").unwrap();
        assert_eq!(condition.figure, Figure { phase: Some("a:b>c".into()), quantity: Quantity::EnergyPerItem });
        assert_eq!(condition.ordering, Ordering::Less);
    }
}
