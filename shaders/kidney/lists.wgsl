// Each pivot's list of choices, cut into slices. All invocations read the same slice at the same time.
//
// A slice names its few distinct partners once, in slots 1 and up, and a choice names slots. So whatever is
// known about a partner is worked out once a slice, and testing a choice reads no memory of the plan's.
// Slot 0 is always open, and pads short choices. Staying unmatched is a choice with no partners.

// A plan holds, for each vertex, its exchange or this.
const UNMATCHED = 0xffffffffu;
const SLOTS = 32u * MASK_WORDS;
// A choice in `lists`: its exchange, its value, then its slots, two to a word.
const CHOICE_WORDS = 2u + SLOT_WORDS;

struct Slice {
    pivot: u32,
    step: u32,
    // The first and last slice of this pivot.
    first: u32,
    last: u32,
    choices: u32,
    choices_end: u32,
    // Ranges of `lists`: the partners, and the vertices that no later step involves.
    partners: u32,
    partners_end: u32,
    retired_end: u32,
}

alias Mask = array<u32, MASK_WORDS>;

@group(0) @binding(20) var<storage, read> slices: array<Slice>;
@group(0) @binding(21) var<storage, read> lists: array<u32>;

fn exchange_of(choice: u32) -> u32 {
    return lists[choice * CHOICE_WORDS];
}

fn value_of(choice: u32) -> f32 {
    return bitcast<f32>(lists[choice * CHOICE_WORDS + 1u]);
}

fn slots_of(choice: u32, word: u32) -> vec2u {
    let packed = lists[choice * CHOICE_WORDS + 2u + word];
    return vec2u(packed & 0xffffu, packed >> 16u);
}

fn mask_word(slot: u32) -> u32 {
    return select(slot / 32u, 0u, MASK_WORDS == 1u);
}

fn set_slot(mask: ptr<function, Mask>, slot: u32, open: bool) {
    (*mask)[mask_word(slot)] |= u32(open) << (slot % 32u);
}

fn slot_bit(mask: ptr<function, Mask>, slot: u32) -> u32 {
    return ((*mask)[mask_word(slot)] >> (slot % 32u)) & 1u;
}

// Whether every partner of a choice is open.
fn fits(choice: u32, open: ptr<function, Mask>) -> bool {
    var all_open = 1u;
    for (var word = 0u; word < SLOT_WORDS; word++) {
        let slots = slots_of(choice, word);
        all_open &= slot_bit(open, slots.x) & slot_bit(open, slots.y);
    }
    return all_open == 1u;
}
