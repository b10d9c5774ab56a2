//! Which workgroup of which grid runs, and which of its waves.
//!
//! The compiler may rely on the sizes that a kernel's attributes allow, so a grid keeps to them.

use itertools::Itertools;

use crate::check::input::Choices;
use crate::check::run::Setting;
use crate::support::hash::mix;

/// The numbers of the choices that make a grid, which no argument has.
pub(super) const CHOICES: [u64; 5] = [SHAPE, WAVES, GROUP, GROUP + 1, GROUP + 2];
const SHAPE: u64 = 1 << 32;
const WAVES: u64 = SHAPE + 1;
const GROUP: u64 = SHAPE + 2;

const MAX_WORK_ITEMS: u64 = 1024;
/// Where Y and Z share a register, each has 16 bits.
const MAX_GROUPS: [u64; 3] = [1 << 22, 0xffff, 0xffff];
/// How many waves of a group run. To those, the others are only memory that holds other values.
const MAX_WAVES: u64 = 4;

/// What a function says of the grids that it runs in.
pub(super) struct GridLimits {
    width: u64,
    least_items: u64,
    most_items: u64,
    required_shape: Option<[u64; 3]>,
    /// A kernel that does not ask for Y or Z has none in its register, so they must be 0.
    dimensions: usize,
    most_groups: [u64; 3],
}

pub(super) struct Grid {
    /// A workgroup's size in X, Y and Z.
    pub shape: [u64; 3],
    pub groups: [u64; 3],
    pub group: [u64; 3],
    /// The flat number of the first work-item in each wave that runs.
    pub waves: Vec<u64>,
}

/// The positive numbers in a list such as `1,256` or `i32 64, i32 2, i32 1`.
fn numbers<const N: usize>(list: Option<&str>) -> Option<[u64; N]> {
    let last_words = list?.split(',').filter_map(|item| item.split_whitespace().next_back());
    last_words.filter_map(|word| word.parse().ok()).filter(|&number| number > 0).collect_array()
}

impl GridLimits {
    pub fn new(code: &Setting) -> Self {
        let function = code.sides[0];
        let [least, most] = numbers(function.attribute("amdgpu-flat-work-group-size"))
            .filter(|&[least, most]| least <= most && most <= MAX_WORK_ITEMS)
            .unwrap_or([1, MAX_WORK_ITEMS]);
        let required = code.ir.function(function.name()).and_then(|definition| {
            let (_, rest) = definition.tail.split_once("!reqd_work_group_size")?;
            code.ir.node(rest.split_whitespace().next()?)
        });
        let has = |axis: &&str| {
            function.attribute(&format!("argumentInfo.workItemID{axis}.reg")).is_some()
        };
        let allowed =
            numbers(function.attribute("amdgpu-max-num-workgroups")).unwrap_or(MAX_GROUPS);
        Self {
            width: code.book.subtarget.lanes.into(),
            least_items: least,
            most_items: most,
            required_shape: numbers(required)
                .filter(|shape: &[u64; 3]| shape.iter().all(|&size| size <= MAX_WORK_ITEMS)),
            dimensions: 1 + ["Y", "Z"].into_iter().take_while(has).count(),
            most_groups: [0, 1, 2].map(|axis| allowed[axis].min(MAX_GROUPS[axis])),
        }
    }

    /// If `is_shared`, several waves run, as they must to fill the memory that they share.
    pub fn choose(&self, choices: &Choices, is_shared: bool) -> Grid {
        let shape = self.required_shape.unwrap_or_else(|| self.shape(choices.get(SHAPE)));
        let mut groups = [1; 3];
        let mut group = [0; 3];
        for axis in 0..3 {
            let number = GROUP + axis as u64;
            let random = choices.get(number);
            // The first group is the one that the fewest bounds checks turn away.
            let bound = match choices.is_redrawn(number) {
                true => [2, 16, 300, 5000, u64::MAX][(random >> 56) as usize % 5],
                false => [1, 2, 4, 60, 60_000][(mix((choices.origin, "groups")) % 5) as usize],
            };
            group[axis] = random % bound.min(self.most_groups[axis]);
            groups[axis] = (group[axis] + 1 + (random >> 48) % 3).min(self.most_groups[axis]);
        }
        let all = shape.iter().product::<u64>().div_ceil(self.width);
        let random = choices.get(WAVES);
        let count = if is_shared { 2 + (random >> 8) % (MAX_WAVES - 1) } else { 1 };
        // The first wave often has work of its own, such as storing what the group has summed.
        let takes_first = is_shared || random.is_multiple_of(2);
        let waves = (0..all).sorted_by_key(|&wave| (wave > 0 || !takes_first, mix((random, wave))));
        let waves = waves.take(count as usize).sorted().map(|wave| wave * self.width).collect();
        Grid { shape, groups, group, waves }
    }

    fn shape(&self, random: u64) -> [u64; 3] {
        let most = self.most_items;
        let odd = ((random >> 32) % most) | 1;
        let usual = [most, most, most, 32, 64, 128, 256, odd];
        let items = usual[random as usize % usual.len()].clamp(self.least_items, most);
        let row = [self.width, self.width, 32, 16, 8, items][(random >> 8) as usize % 6];
        if self.dimensions == 1 || !items.is_multiple_of(row) {
            return [items, 1, 1];
        }
        let rows = items / row;
        let has_layers = self.dimensions == 3 && rows.is_multiple_of(2) && random >> 16 & 1 == 1;
        if has_layers { [row, rows / 2, 2] } else { [row, rows, 1] }
    }
}

impl Grid {
    pub fn items(&self) -> u64 {
        self.shape.iter().product()
    }

    /// The X, Y and Z of a work-item, from its flat number.
    pub fn work_item(&self, number: u64) -> [u64; 3] {
        let [x, y, z] = self.shape;
        [number % x, number / x % y, number / (x * y) % z]
    }
}
