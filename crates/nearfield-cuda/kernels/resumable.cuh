// Kernels that stop when their launch has had its time, and go on in the next: see driver/resumable.rs.
//
// A warp that starts late does nothing. A long loop asks `is_due` at each step, and if so saves its
// variables and returns, as do its callers. The next launch makes the same calls, and each function
// starts by restoring what it saved.
//
// A branch on a value from memory goes through a vote or `uniform`. The compiler then sees that the
// warp stays together, which saves a tenth of a traversal's time.
#pragma once

#include "vector.cuh"

// Where a warp stands between two launches.
struct __align__(8) Progress {
    // See `Coroutine::task`.
    u32 task;
    // The slot with its saved variables, counted from one.
    u32 slot;
};

// What the warps of one launch share.
struct Tally {
    u32 is_unfinished, wanted_slots;
    // Each multiprocessor times itself, and so finds its start in its own cache.
    u32 start_times[CLOCKS];
};

struct TimeSlice {
    // Null if the kernel is to run to its end.
    Tally* tally;
    Progress* progress;
    // The slots of the last launch, and of this one: SAVED_WORDS rows of 32, with the lengths in the first.
    const u32* saved;
    u32* to_save;
    // On the host.
    u32* is_unfinished;
    u32 slots, nanoseconds, is_first, padding;
};

// The blocks that must fit on a multiprocessor. Without this, code that is rarely run takes their registers.
#define RESIDENT_BLOCKS(count) __launch_bounds__(BLOCK, count)

// A loop reads the clock once in so many steps.
const u32 STEPS_PER_READING = 32;
// Who is suspended together. Teams never are: they would not run in step again after their own vote.
enum Scope { WHOLE_WARP, OWN_THREAD };

__device__ inline u32 nanoseconds() {
    u32 now;
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now));
    return now;
}

// A value that all lanes have.
__device__ inline u32 uniform(u32 value) { return __shfl_sync(WARP, value, 0); }

template <typename T>
constexpr u32 WORDS_OF = (sizeof(T) + 3) / 4;

struct Coroutine {
    const Scope scope;
    // A stack of saved variables.
    u32* words;
    u32 len;
    // For a warp that has several tasks, and zero at first. A warp that gets no slot keeps only this,
    // and starts that task again.
    u32 task;
    u32 deadline;
    bool is_timed, is_resuming, is_suspended;

    __device__ bool any(bool holds) const { return scope == OWN_THREAD ? holds : __any_sync(WARP, holds); }

    // Suspends the scope if the time is up. A deadline is never as much as 2^26 ns ahead.
    __device__ bool is_late() { return is_suspended = is_timed && any(deadline - nanoseconds() >= 1u << 26); }

    // Steps count from one, so that every launch gets on.
    __device__ bool is_due(u32 step) { return step % STEPS_PER_READING == 0 && is_late(); }

    template <typename... T>
    __device__ void save(const T&... values) {
        (push(values), ...);
    }

    // Whether the caller must return, and then it saves the values.
    template <typename... T>
    __device__ bool unwinds(const T&... values) {
        if (is_suspended) save(values...);
        return is_suspended;
    }

    // Whether the caller is being resumed, and then it gets its values back.
    template <typename... T>
    __device__ bool restore(T&... values) {
        if (!is_resuming) return false;
        u32 at = len -= (WORDS_OF<T> + ...);
        (read(at, values), ...);
        is_resuming = any(len > 0);
        return true;
    }

    // The same for an array in memory, which a group of GROUP neighbouring threads shares.
    template <u32 GROUP = 1, typename T>
    __device__ void save_array(const T* array, u32 count) {
#pragma unroll 1
        for (u32 i = threadIdx.x % GROUP; any(i < count); i += GROUP) {
            if (i < count) push(array[i]);
        }
    }

    template <u32 GROUP = 1, typename T>
    __device__ void restore_array(T* array, u32 count) {
        u32 at = len -= (count + GROUP - 1 - threadIdx.x % GROUP) / GROUP * WORDS_OF<T>;
#pragma unroll 1
        for (u32 i = threadIdx.x % GROUP; any(i < count); i += GROUP) {
            if (i < count) read(at, array[i]);
        }
        is_resuming = any(len > 0);
    }

    template <typename T>
    __device__ void push(const T& value) {
        u32 bits[WORDS_OF<T>] = {};
        memcpy(bits, &value, sizeof(T));
#pragma unroll
        for (u32 word : bits) words[len++] = word;
    }

    template <typename T>
    __device__ void read(u32& at, T& value) const {
        u32 bits[WORDS_OF<T>];
#pragma unroll
        for (u32& word : bits) word = words[at++];
        memcpy(&value, bits, sizeof(T));
    }
};

// Runs `work(Coroutine&)` for as long as the launch has time. The whole warp must call this.
template <Scope SCOPE = WHOLE_WARP, typename Work>
__device__ inline void resumable(const TimeSlice& slice, Work work) {
    const u32 FINISHED = ~0u;
    Progress before = {};
    if (!slice.is_first) {
        before = slice.progress[thread_index() / 32];
        before = {uniform(before.task), uniform(before.slot)};
        if (before.task == FINISHED) return;
    }

    // The first warps that have work start the clock, and are never late.
    const bool is_timed = slice.tally != nullptr;
    bool starts_clock = true;
    u32 start = 0;
    if (is_timed) {
        u32 processor;
        asm("mov.u32 %0, %%smid;" : "=r"(processor));
        u32* start_time = slice.tally->start_times + processor % CLOCKS;
        start = __ldca(start_time);
        if (__any_sync(WARP, start == 0)) start = *(volatile u32*)start_time;
        starts_clock = __any_sync(WARP, start == 0);
        if (starts_clock) *start_time = start = nanoseconds() | 1;
    }

    u32 words[SAVED_WORDS - 1];
    Coroutine self = {SCOPE, words, 0, before.task, start + slice.nanoseconds, is_timed, before.slot > 0, false};
    bool has_work = true;
    if (self.is_resuming) {
        const u32* slot = slice.saved + (before.slot - 1) * size_t(32 * SAVED_WORDS) + threadIdx.x % 32;
        has_work = SCOPE == WHOLE_WARP || slot[0] != FINISHED;
        self.len = has_work ? slot[0] : 0;
#pragma unroll 1
        for (u32 i = 0; __any_sync(WARP, i < self.len); i++) {
            if (i < self.len) words[i] = slot[32 * (i + 1)];
        }
    } else if (!starts_clock) {
        has_work = !(self.is_suspended = __any_sync(WARP, self.is_late()));
    }
    if (has_work) work(self);
    if (!is_timed) return;

    volatile Tally* tally = slice.tally;
    const u32 lane = threadIdx.x % 32;
    Progress after = {FINISHED, 0};
    if (__any_sync(WARP, self.is_suspended)) {
        after.task = self.task;
        if (lane == 0 && !tally->is_unfinished) tally->is_unfinished = *slice.is_unfinished = 1;
        if (__any_sync(WARP, self.is_suspended && self.len > 0)) {
            const u32 number = uniform(lane == 0 ? atomicAdd(&slice.tally->wanted_slots, 1) : 0);
            if (number < slice.slots) {
                u32* slot = slice.to_save + number * size_t(32 * SAVED_WORDS) + lane;
                slot[0] = self.is_suspended ? self.len : FINISHED;
#pragma unroll 1
                for (u32 i = 0; i < self.len; i++) slot[32 * (i + 1)] = words[i];
                after.slot = number + 1;
            }
        }
    }
    if (lane == 0) slice.progress[thread_index() / 32] = after;
}
