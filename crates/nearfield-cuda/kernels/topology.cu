// The connectivity of a batch of meshes, as nearfield-core's `mesh::topology` has it, for those that are
// *regular*: no face is collapsed, and no two run along an edge the same way. Each edge then has one
// face, or two that agree.
//
//   use_vertices, enter_vertices, weld_corners   gives the vertices at one position the lowest of their numbers
//   enter_edges, pair_edges                      each half-edge's partner
//   unite_faces, label_faces                     the shells, by union-find
//   measure_shells, judge_shells                 their integrals, and which way they face
//   list_free_edges, sample_faces                what the host needs to know of a mesh with a border

#include "block.cuh"
#include "hash.cuh"
#include "topology.cuh"

// The twin of `pieces::Measure`, about the first corner of the shell's first face.
struct ShellSums {
    double area, cones;
    Vec3 flux, moment;
};

// A mesh's shells by the sign of their volume. One whose sign rounding could decide is in neither.
struct Senses {
    u32 outward, inward;
};

struct __align__(32) FreeEdge {
    Triangle triangle;
    u32 corners[3], half_edge, padding[4];
};

// For each vertex any corner that uses it.
extern "C" __global__ void use_vertices(Topology all, const u32* faces, u32* uses) {
    const u32 corner = thread_index();
    if (corner >= 3 * all.face_count) return;
    const u32 vertex = faces[size_t(blockIdx.y) * 3 * all.face_count + corner];
    if (vertex != NO_VERTEX) uses[size_t(blockIdx.y) * all.vertex_count + vertex] = corner;
}

// Notes each used vertex's slot, which ends up with the lowest vertex at its position.
extern "C" __global__ void enter_vertices(Topology all, const u32* uses, Table table, u32* slots) {
    const Topology mesh = all.of_item(blockIdx.y);
    const size_t first = size_t(blockIdx.y) * mesh.vertex_count;
    const u32 vertex = thread_index();
    if (vertex >= mesh.vertex_count || uses[first + vertex] == NO_VERTEX) return;
    const Vec3 own = mesh.position(uses[first + vertex]);
    u32* slot = table.enter(hash_of(own), vertex, [&](u32 other) { return mesh.position(uses[first + other]) == own; });
    atomicMin(slot, vertex);
    slots[first + vertex] = slot - table.slot(0);
}

// Also says whether the corners differ from the `earlier` ones, if there are any.
extern "C" __global__ void weld_corners(Topology all, const u32* faces, Table table, const u32* slots, const u32* earlier) {
    if (thread_index() >= 3 * all.face_count) return;
    const size_t corner = size_t(blockIdx.y) * 3 * all.face_count + thread_index();
    const u32 vertex = faces[corner];
    const u32 welded = vertex == NO_VERTEX ? NO_VERTEX : *table.slot(slots[size_t(blockIdx.y) * all.vertex_count + vertex]);
    all.corners[corner] = welded;
    if (earlier && earlier[corner] != welded) all.census[blockIdx.y].has_changed = 1;
}

extern "C" __global__ void enter_edges(Topology all, Table table) {
    const Topology mesh = all.of_item(blockIdx.y);
    const u32 half_edge = thread_index();
    if (half_edge >= 3 * mesh.face_count || !mesh.has_face(half_edge / 3)) return;
    const u32 from = mesh.corners[half_edge], to = mesh.corners[next_corner(half_edge)];
    const u32* slot = table.enter(hash_of(u64(from) << 32 | to), half_edge, [&](u32 other) { return mesh.leads(other, from, to); });
    if (from == to || *(volatile const u32*)slot != half_edge) mesh.census->is_irregular = 1;
}

// Also starts the union-find, with each face under its lowest neighbour.
extern "C" __global__ void pair_edges(Topology all, Table table) {
    const Topology mesh = all.of_item(blockIdx.y);
    const u32 face = thread_index();
    if (face >= mesh.face_count) return;
    u32 parent = face, free_edges = 0;
    for (u32 half_edge = 3 * face; half_edge < 3 * face + 3; half_edge++) {
        const u32 from = mesh.corners[half_edge], to = mesh.corners[next_corner(half_edge)];
        auto is_reverse = [&](u32 other) { return mesh.leads(other, to, from); };
        const u32 partner = from == NO_VERTEX ? NO_PARTNER : table.find(hash_of(u64(to) << 32 | from), is_reverse);
        mesh.across[half_edge] = partner;
        parent = min(parent, partner / 3);
        free_edges += from != NO_VERTEX && partner == NO_PARTNER;
    }
    mesh.shells[face] = parent;
    if (free_edges > 0) atomicAdd(&mesh.census->free_edges, free_edges);
}

static_assert(EMPTY_SLOT == NO_PARTNER, "an edge that is not in the table is no partner");

// The twin of `UnionFind::root`. Parents only fall, so a late write undoes no other.
__device__ inline u32 root(u32* parents, u32 face) {
    for (;;) {
        const u32 parent = *(volatile u32*)(parents + face), above = *(volatile u32*)(parents + parent);
        if (above == parent) return parent;
        atomicMin(parents + face, above);
        face = above;
    }
}

extern "C" __global__ void unite_faces(Topology all) {
    const Topology mesh = all.of_item(blockIdx.y);
    const u32 face = thread_index();
    if (face >= mesh.face_count || mesh.census->is_irregular) return;
    for (u32 i = 0; i < 3; i++) {
        u32 a = face, b = mesh.across[3 * face + i] / 3;
        if (b > face) continue;
        do {
            a = root(mesh.shells, a), b = root(mesh.shells, b);
        } while (a != b && atomicCAS(mesh.shells + max(a, b), max(a, b), min(a, b)) != max(a, b));
    }
}

extern "C" __global__ void label_faces(Topology all) {
    const Topology mesh = all.of_item(blockIdx.y);
    const u32 face = thread_index();
    if (face >= mesh.face_count || !mesh.has_face(face) || mesh.census->is_irregular) return;
    const u32 first = root(mesh.shells, face);
    atomicMin(mesh.shells + face, first);
    if (first == face) atomicAdd(&mesh.census->shells, 1);
}

// A thread takes SUMMED_FACES faces, so that few atomics meet on a large shell.
extern "C" __global__ void measure_shells(Topology all, ShellSums* all_sums) {
    const Topology mesh = all.of_item(blockIdx.y);
    ShellSums* sums = all_sums + size_t(blockIdx.y) * mesh.face_count;
    const u32 first = thread_index() / 32 * 32 * SUMMED_FACES + threadIdx.x % 32;
    double terms[8] = {};
    u32 shell = NO_FACE;
    auto add_terms = [&] {
#pragma unroll
        for (u32 i = 0; i < 8; i++) atomicAdd(&sums[shell].area + i, terms[i]), terms[i] = 0.0;
    };
    for (u32 face = first; face < min(mesh.face_count, first + 32 * SUMMED_FACES); face += 32) {
        if (!mesh.has_face(face)) continue;
        if (shell != NO_FACE && shell != mesh.shells[face]) add_terms();
        shell = mesh.shells[face];
        const Triangle triangle = mesh.triangles[face];
        const Vec3 a = triangle.corners[0], shift = a - mesh.position(3 * shell);
        const double area = area_of(triangle);
        const Vec3 flux = triangle.normal * area;
        const Vec3 moment = ((triangle.corners[1] - a) + (triangle.corners[2] - a)) * (area / 3.0) + shift * area;
        const double own[8] = {area, dot(shift, flux), flux.x, flux.y, flux.z, moment.x, moment.y, moment.z};
#pragma unroll
        for (u32 i = 0; i < 8; i++) terms[i] += own[i];
    }
    if (__all_sync(WARP, shell == __shfl_sync(WARP, shell, 0))) {
#pragma unroll
        for (double& term : terms) term = across<32>(term, Sum());
        if (threadIdx.x % 32 > 0) return;
    }
    if (shell != NO_FACE) add_terms();
}

extern "C" __global__ void judge_shells(Topology all, const ShellSums* sums, Senses* senses) {
    const Topology mesh = all.of_item(blockIdx.y);
    const u32 face = thread_index();
    if (face >= mesh.face_count || !mesh.has_face(face) || mesh.shells[face] != face) return;
    const ShellSums own = sums[size_t(blockIdx.y) * mesh.face_count + face];
    const double volume = (own.cones - dot(own.flux, own.moment / own.area)) / 3.0;
    if (fabs(volume) > CLEAR_VOLUME * own.area * sqrt(own.area)) {
        atomicAdd(volume > 0.0 ? &senses[blockIdx.y].outward : &senses[blockIdx.y].inward, 1);
    }
}

// Also notes the area of each face.
extern "C" __global__ void list_free_edges(Topology mesh, FreeEdge* edges, u32* count, double* areas) {
    const u32 half_edge = thread_index(), face = half_edge / 3;
    if (half_edge < mesh.face_count) areas[half_edge] = mesh.has_face(half_edge) ? area_of(mesh.triangles[half_edge]) : 0.0;
    if (face >= mesh.face_count || !mesh.has_face(face) || mesh.across[half_edge] != NO_PARTNER) return;
    const u32* corners = mesh.corners + 3 * face;
    edges[atomicAdd(count, 1)] = {mesh.triangles[face], {corners[0], corners[1], corners[2]}, half_edge, {}};
}

// One block finds the faces of `Fragments::samples`. A sample stays zero if the order of the sum could
// decide its face.
extern "C" __global__ void __launch_bounds__(1024) sample_faces(Topology mesh, const double* areas, Triangle* samples) {
    const u32 run = (mesh.face_count + blockDim.x - 1) / blockDim.x;
    const u32 first = min(threadIdx.x * run, mesh.face_count), end = min(first + run, mesh.face_count);
    double own = 0.0, total = 0.0;
#pragma unroll 8
    for (u32 face = first; face < end; face++) own += areas[face];
    double covered = sum_before(own, total);
    const double step = total / CLOSURE_SAMPLES, rounding = total * (mesh.face_count + 64.0) * 0x1p-51;
    u32 sample = __double2uint_rz(fmax(ceil(covered / step - 0.5), 0.0));
    auto wanted = [&] { return sample < CLOSURE_SAMPLES ? (sample + 0.5) * step : INFINITY_F64; };
    const double last = covered + own;
    for (u32 face = first; face < end && wanted() < last; face++) {
        const double before = covered;
        for (covered += areas[face]; wanted() < covered; sample++) {
            if (wanted() - before > rounding && covered - wanted() > rounding) samples[sample] = mesh.triangles[face];
        }
    }
}
