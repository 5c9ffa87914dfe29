// What is asked of winding numbers, as the bits of a verdict.
//
// A point in a solid is negative. For any other, its sheet's solid angle decides if that is asked for, and
// else IS_NEGATIVE does. With no verdicts, the number of the solids is itself the answer.

#include "mesh/surface.glsl"

uint first_verdict(uint row) { return WORD_OR(args.verdicts, SHORTLIST_BYTES * row, ASK_SOLIDS); }
bool asks_solids(uint verdict) { return (verdict & ASK_SOLIDS) != 0; }
uint sheet_of(uint verdict) { return verdict >> FIRST_GROUP_BIT; }
Real level_of(uint verdict) { return (verdict & IN_ROOM) != 0 ? ROOM_LEVEL : ZERO; }

// NO_LINK if the group is closed, so that its number is its count of crossings.
uint patch_root(uint group) {
    uint64_t roots = group < signs.group_count ? uint64_t(signs.patch_roots) : 0;
    return WORD_OR(roots, 4 * group, NO_LINK);
}

// What is left once the first question has its answer.
uint answered(uint verdict, Real number) {
    if (asks_solids(verdict)) return magnitude(number).bits >= HALF.bits ? IS_NEGATIVE : verdict ^ ASK_SOLIDS;
    return is_equal(number, level_of(verdict)) ? verdict & IS_NEGATIVE : uint(is_less(level_of(verdict), number));
}

void store(uint row, uint verdict, Real number) {
    if (!EXISTS(args.verdicts)) args.answers.at[row] = number;
    else if (verdict == IS_NEGATIVE) args.answers.at[row] = negated(args.answers.at[row]);
}
