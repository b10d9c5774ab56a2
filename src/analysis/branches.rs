//! Finds the branches whose arms meet again, and so could run one after the other.
//!
//! A block belongs to an arm only if all edges into it come from the step before. So an arm has no
//! loop and no way in from the side, and its blocks run only after its branch. Both arms must end at
//! the same block, so neither has a way out. Whether their instructions may run is the caller's question.

use crate::mir::{BlockId, Cfg};

/// A block's two ways on, up to where they meet.
#[derive(Debug)]
pub(crate) struct Branch {
    pub head: BlockId,
    /// Other edges may lead here too.
    pub join: BlockId,
    pub arms: [Arm; 2],
}

#[derive(Debug)]
pub(crate) struct Arm {
    /// The head's successor, which is the join if the arm is empty.
    pub first: BlockId,
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub(crate) enum Step {
    Block(BlockId),
    /// The branch at the end of the block before.
    Branch(Branch),
}

/// Why there is no such branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Irregularity {
    Shape,
    TooBig,
}

/// Where control goes next, and by how many edges.
type Arrival = (BlockId, usize);

pub(crate) struct BranchFinder<'a> {
    pub cfg: &'a Cfg,
    /// How many more blocks it may take in.
    pub blocks: usize,
    /// How many more branches it may enter at once.
    pub nesting: usize,
}

impl BranchFinder<'_> {
    /// The branch at the end of `head`.
    pub fn branch_at(mut self, head: BlockId) -> Result<Branch, Irregularity> {
        Ok(self.branch(head)?.0)
    }

    /// The steps from a loop's header up to the first block that leads back to it.
    pub fn loop_body(mut self, header: BlockId) -> Result<Vec<Step>, Irregularity> {
        let mut steps = Vec::new();
        let mut block = header;
        while !self.cfg.predecessors[header].contains(&block) {
            let arrival = self.take(block, &mut steps)?;
            if !self.is_private(arrival) {
                return Err(Irregularity::Shape);
            }
            block = arrival.0;
        }
        steps.push(Step::Block(block));
        Ok(steps)
    }

    /// The steps from `first` for as long as each block runs whenever the one before it does. The
    /// limits hold for each branch by itself.
    pub fn spine(self, first: BlockId) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut block = first;
        loop {
            let known = steps.len();
            match (Self { ..self }).take(block, &mut steps) {
                Ok(arrival) if self.is_private(arrival) && arrival.0 != first => block = arrival.0,
                Ok(_) => return steps,
                Err(_) => {
                    steps.truncate(known + 1);
                    return steps;
                }
            }
        }
    }

    /// Whether no other edge leads there.
    fn is_private(&self, (block, edges): Arrival) -> bool {
        self.cfg.predecessors[block].len() == edges
    }

    /// Adds a block to `steps`, with any branch at its end.
    fn take(&mut self, block: BlockId, steps: &mut Vec<Step>) -> Result<Arrival, Irregularity> {
        self.blocks = self.blocks.checked_sub(1).ok_or(Irregularity::TooBig)?;
        steps.push(Step::Block(block));
        if let [(next, _)] = self.cfg.successors[block][..] {
            return Ok((next, 1));
        }
        let (branch, arrival) = self.branch(block)?;
        steps.push(Step::Branch(branch));
        Ok(arrival)
    }

    fn branch(&mut self, head: BlockId) -> Result<(Branch, Arrival), Irregularity> {
        let [(one, _), (other, _)] = self.cfg.successors[head][..] else {
            return Err(Irregularity::Shape);
        };
        self.nesting = self.nesting.checked_sub(1).ok_or(Irregularity::TooBig)?;
        let (first, (join, edges)) = self.arm(one)?;
        let (second, (other_join, other_edges)) = self.arm(other)?;
        self.nesting += 1;
        if one == other || join != other_join {
            return Err(Irregularity::Shape);
        }
        Ok((Branch { head, join, arms: [first, second] }, (join, edges + other_edges)))
    }

    fn arm(&mut self, first: BlockId) -> Result<(Arm, Arrival), Irregularity> {
        let mut steps = Vec::new();
        let mut arrival = (first, 1);
        while self.is_private(arrival) {
            arrival = self.take(arrival.0, &mut steps)?;
        }
        Ok((Arm { first, steps }, arrival))
    }
}

impl Branch {
    /// The arm that starts with this successor of the head, and then the other.
    pub fn arms_from(&self, first: BlockId) -> Option<[&Arm; 2]> {
        let index = self.arms.iter().position(|arm| arm.first == first)?;
        Some([&self.arms[index], &self.arms[1 - index]])
    }
}
