// What the shaders of a launch share. The layouts are those of trace.rs.

#pragma use_vulkan_memory_model
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_ray_tracing : require
#extension GL_KHR_memory_scope_semantics : require

struct Ray {
    vec3 origin;
    float span;
    vec3 direction;
    float cutoff;
    uint first;
    uint capacity;
    uint keeps_best;
    uint unused;
};

// No item with a key above `cutoff` is wanted.
struct Header {
    float cutoff;
    uint count;
};

struct Entry {
    float key;
    uint id;
};

// What an intersection shader cannot reject. Nothing with a key above `bound` can win against it.
struct Candidate {
    Entry entry;
    float bound;
};

struct List {
    Header header;
    uint first;
    uint capacity;
    uint keeps_best;
};

layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Rays { Ray at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Items { uvec4 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) shadercallcoherent buffer Headers { Header at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) shadercallcoherent buffer Heaps { uvec2 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) writeonly buffer Ids { uint at[]; };

layout(push_constant, std430) uniform Launch {
    uvec2 structure;
    Items items;
    Rays rays;
    Headers headers;
    Heaps heaps;
    Ids ids;
    // A ray meets the pieces of a structure in one launch each.
    uint is_first_piece;
    uint is_last_piece;
} launch;

// The shaders of one ray are separate invocations, which hand on its header and its heap.
void acquire() { memoryBarrier(gl_ScopeShaderCallEXT, gl_StorageSemanticsBuffer, gl_SemanticsAcquire); }
void release() { memoryBarrier(gl_ScopeShaderCallEXT, gl_StorageSemanticsBuffer, gl_SemanticsRelease); }
