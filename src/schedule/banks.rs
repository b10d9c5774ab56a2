//! Moves allocated registers so that operands which are read together lie in different banks.
//!
//! Like [`renumber`](super::renumber), this only gives the same live ranges other places.

use smallvec::SmallVec;

use super::renumber::{BANKS, Group, Taken, close_gaps, find_place, pack};

/// A word of a group, by their numbers.
pub(crate) type Word = (usize, u32);

/// Some cycles that are saved if the two words of each pair differ modulo its number.
pub(crate) struct Wish {
    pub cycles: f64,
    pub apart: SmallVec<[(Word, Word, u32); 3]>,
}

impl Wish {
    /// A group that has no place yet stands in nobody's way.
    fn holds(&self, place: impl Fn(usize) -> Option<u32>) -> bool {
        self.apart.iter().all(|&((a, in_a), (b, in_b), banks)| {
            place(a).zip(place(b)).is_none_or(|(a, b)| (a + in_a) % banks != (b + in_b) % banks)
        })
    }

    fn groups(&self) -> impl Iterator<Item = usize> {
        self.apart.iter().flat_map(|&(a, b, _)| [a.0, b.0])
    }
}

struct Search<'a> {
    groups: &'a [Group],
    wishes: &'a [Wish],
    /// For each group, the wishes that name it.
    named: Vec<Vec<usize>>,
    limit: u32,
    times: usize,
}

/// The new first register of each group, all below `limit`, and the cycles that this saves.
pub(crate) fn separate(groups: &mut [Group], wishes: &[Wish], limit: u32) -> (Vec<u32>, f64) {
    let times = close_gaps(groups);
    let mut named = vec![Vec::new(); groups.len()];
    for (number, wish) in wishes.iter().enumerate() {
        for group in wish.groups() {
            if named[group].last() != Some(&number) {
                named[group].push(number);
            }
        }
    }
    let search = Search { groups, wishes, named, limit, times };
    let given: Vec<u32> = groups.iter().map(|group| group.first).collect();
    let mut best = search.improved(given.clone());
    // A wide register seldom finds room unless all the others make way.
    let is_wide = |wish: &Wish| wish.groups().all(|group| groups[group].words >= BANKS);
    if wishes.iter().any(|wish| is_wide(wish) && !wish.holds(|group| Some(best[group])))
        && let Some(packed) = pack(groups, limit, times, |group, place, placed| {
            search.lost(group, |each| if each == group { Some(place) } else { placed[each] }) == 0.0
        })
    {
        let packed = search.improved(packed);
        if search.saved(&packed) > search.saved(&best) {
            best = packed;
        }
    }
    let gain = search.saved(&best) - search.saved(&given);
    (best, gain)
}

impl Search<'_> {
    fn saved(&self, places: &[u32]) -> f64 {
        let granted = self.wishes.iter().filter(|wish| wish.holds(|group| Some(places[group])));
        granted.map(|wish| wish.cycles).sum()
    }

    /// The cycles of the group's wishes that do not hold.
    fn lost(&self, group: usize, place: impl Fn(usize) -> Option<u32> + Copy) -> f64 {
        let own = self.named[group].iter().map(|&wish| &self.wishes[wish]);
        own.filter(|wish| !wish.holds(place)).map(|wish| wish.cycles).sum()
    }

    /// Moves each group in turn to a free place in the bank that suits it best.
    fn improved(&self, mut places: Vec<u32>) -> Vec<u32> {
        let mut taken = Taken::new(self.limit, self.times);
        self.groups.iter().zip(&places).for_each(|(group, &place)| taken.take(group, place));
        for (number, group) in self.groups.iter().enumerate().filter(|it| it.1.step != 0) {
            let lost_at = |place: u32| {
                self.lost(number, |each| Some(if each == number { place } else { places[each] }))
            };
            let mut best = (lost_at(places[number]), places[number]);
            if best.0 == 0.0 {
                continue;
            }
            taken.release(group, places[number]);
            for bank in 0..BANKS {
                let is_good = |place| place % BANKS == bank && taken.is_free(group, place);
                if lost_at(bank) < best.0
                    && let Some(place) = find_place(group, self.limit, false, is_good)
                {
                    best = (lost_at(bank), place);
                }
            }
            taken.take(group, best.1);
            places[number] = best.1;
        }
        places
    }
}
