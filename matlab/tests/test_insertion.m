function tests = test_insertion()
tests = {@a_real_scan, @random_closed_meshes, @corners_edges_and_faces};
end

function normals = face_normals(faces, vertices)
a = vertices(faces(:, 1), :);
normals = cross(vertices(faces(:, 2), :) - a, vertices(faces(:, 3), :) - a, 2);
end

function value = lengths(rows)
value = sqrt(sum(rows .^ 2, 2));
end

function count = unmatched_edges(faces)
edges = [faces(:, [1 2]); faces(:, [2 3]); faces(:, [3 1])];
count = nnz(~ismember(edges, fliplr(edges), 'rows'));
end

function faces = check_invariants(FV, points, snap)
[~, surface_points, ~, faces, vertices, ids, changed] = point2trimesh(FV, 'QueryPoints', points, 'MaxDistance', snap);
before = face_normals(FV.faces, FV.vertices);
after = face_normals(faces, vertices);
area = sum(lengths(before));
if isempty(snap)
    side = @(i, j) lengths(FV.vertices(FV.faces(:, i), :) - FV.vertices(FV.faces(:, j), :));
    snap = min(lengths(before) ./ (side(1, 2) + side(2, 3) + side(3, 1))) / 10;
end
rounding = 1e-12 * max(abs(vertices(:)));

assert(isequal(vertices(1:size(FV.vertices, 1), :), FV.vertices), 'old vertices have moved');
assert(abs(sum(lengths(after)) - area) < 1e-11 * area, 'the area has changed');
assert(norm(sum(after, 1) - sum(before, 1)) < 1e-11 * area, 'faces have turned');
assert(unmatched_edges(FV.faces) > 0 || unmatched_edges(faces) == 0, 'the mesh is no longer closed');
assert(all(lengths(vertices(ids, :) - surface_points) <= snap + rounding), 'a vertex is far from its point');
assert(all(ismember(ids, faces)), 'no face has the vertex of a point');
old = size(FV.faces, 1);
assert(isequal(changed, [find(any(faces(1:old, :) ~= FV.faces, 2)); (old + 1:size(faces, 1))']));

[was, is] = deal(nearfield.MeshIndex(FV), nearfield.MeshIndex(vertices, faces));
assert(is.description.degenerate_faces <= was.description.degenerate_faces, 'a degenerate face is added');
assert(is.description.non_manifold_edges == was.description.non_manifold_edges, 'an edge is doubled');
middles = (vertices(faces(:, 1), :) + vertices(faces(:, 2), :) + vertices(faces(:, 3), :)) / 3;
assert(max(was.distance(middles, 'Sign', 'none')) < rounding, 'the surface has moved');
end

function a_real_scan()
FV = nearfield.read(source_file('examples', 'data', 'b9_mesh.ply'));
scan = nearfield.read(source_file('examples', 'data', 'b9_cloud.ply'));
for snap = {[], 0, 0.05}
    assert(size(check_invariants(FV, scan.points, snap{1}), 1) > 3 * size(FV.faces, 1));
end
end

function random_closed_meshes()
rand('state', 1); %#ok<RAND>
for count = [4 10 50 300 2000]
    directions = rand(count, 3) - 0.5;
    directions = directions ./ lengths(directions);
    faces = convhulln(directions);
    inwards = dot(face_normals(faces, directions), directions(faces(:, 1), :) - mean(directions), 2) < 0;
    faces(inwards, :) = fliplr(faces(inwards, :));
    FV = struct('faces', faces, 'vertices', directions .* (1 + 0.3 * rand(count, 1)));
    assert(unmatched_edges(faces) == 0);
    points = [3 * rand(3000, 3) - 1.5; FV.vertices];
    for snap = {[], 0, 0.02}
        assert(size(check_invariants(FV, points, snap{1}), 1) > size(faces, 1));
    end
end
end

function corners_edges_and_faces()
count = @(point) size(check_invariants(tetrahedron(), point, 0.25), 1);
assert(isequal([count([0.125 0.125 -1]), count([2 0.125 -1]), count([1 1 -1])], [4 6 6]));
[~, ~, ~, ~, vertices, id] = point2trimesh(tetrahedron(), 'QueryPoints', [2 0.125 -1], 'MaxDistance', 0.25);
assert(isequal(vertices(id, :), [2 0 0]));
end
