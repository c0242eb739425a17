//! A seeded choice among statements.

/// One of `statements`, each as likely as its weight says.
pub fn choose<'a>(
    random: &mut fastrand::Rng,
    mut statements: impl Iterator<Item = &'a (u32, &'a str)> + Clone,
) -> &'a str {
    let mut choice = random.u32(..statements.clone().map(|(weight, _)| weight).sum::<u32>());
    let chosen = statements
        .find(|(weight, _)| choice.checked_sub(*weight).map(|left| choice = left).is_none());
    chosen.unwrap().1
}
