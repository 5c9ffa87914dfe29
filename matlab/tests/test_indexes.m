function tests = test_indexes()
tests = {@mesh_queries, @all_hits, @clearance_along_a_path, @farthest_points, ...
    @mesh_properties, @a_turned_face_warns_once, @cloud_queries, ...
    @neighbours_match_a_brute_force, @empty_inputs, @each_name_has_help};
end

function mesh_queries()
mesh = nearfield.MeshIndex(tetrahedron(), 'Device', 'cpu', 'Threads', 1);
points = [1 1 -2; 7 0 -4; 1 1 0.5];
assert(isequal(mesh.distance(points), [2; 5; -0.5]));
assert(isequaln(distance(mesh, points, 'Sign', 'NON', 'max_distance', 2), [2; NaN; 0.5]));
found = mesh.closest(points, 'Max', 2);
assert(isequaln(found, struct('distance', [2; NaN; -0.5], 'point', [1 1 0; NaN(1, 3); 1 1 0], 'face', [1; 0; 1], ...
    'barycentric', [2 1 1; NaN(1, 3); 2 1 1] / 4, 'normal', [0 0 -1; NaN(1, 3); 0 0 -1], 'feature', [2; -1; 2], ...
    'on_boundary', false(3, 1), 'gradient', [0 0 -1; NaN(1, 3); 0 0 -1])));
assert(isequal(mesh.winding_number(points), [0; 0; 1]));
assert(isequal(points(mesh.contains(points), :), [1 1 0.5]));
hits = mesh.raycast(points, [0 0 3]);
assert(isequaln([hits.distance, hits.face, hits.point(:, 3)], [2 1 0; NaN 0 NaN; 1.5 4 2]));
hits = mesh.raycast([1 1 1], -eye(3));
assert(isequal(hits.face, [3; 2; 1]));
end

function all_hits()
mesh = nearfield.MeshIndex(tetrahedron());
origins = [1 1 -2; 7 0 -4; 1 1 0.5];
hits = mesh.raycast_all(origins, [0 0 3]);
assert(isequal(hits.offsets, [1; 3; 3; 4]));
assert(isequal([hits.distance, hits.face, hits.point(:, 3)], [2 1 0; 4 4 2; 1.5 4 2]));
assert(isequal(getfield(mesh.raycast_all(origins, [0 0 3], 'MinDistance', 4), 'offsets'), [1; 2; 2; 2]));
assert(isequal(getfield(mesh.raycast([1 1 0], [0 0 1], 'MinDistance', 1e-9), 'distance'), 2));
assert(isequal(getfield(mesh.raycast_all([], [0 0 1]), 'offsets'), 1));
expect_error('badArgument', 'MinDistance must', @() mesh.raycast_all(origins, [0 0 1], 'MinDistance', -1));
end

function clearance_along_a_path()
mesh = nearfield.MeshIndex(tetrahedron());
moved = @(z) [eye(3), [1; 1; z]; 0 0 0 1];
found = mesh.clearance(mesh, 'Transform', cat(3, moved(-6), moved(-5), moved(-3)));
assert(isequal(found.distance, [2; 1; 0]) && isequal(found.intersects, [false; false; true]));
assert(isequal(found.point(1, :), [1 1 0]) && isequal(found.other_point(1, :), [1 1 -2]) && found.face(1) == 1);
assert(getfield(mesh.clearance(mesh), 'intersects'));
assert(isempty(getfield(mesh.clearance(mesh, 'Transform', zeros(4, 4, 0)), 'distance')));
expect_error('badArgument', 'transform 2 ', @() mesh.clearance(mesh, 'Transform', cat(3, eye(4), diag([2 2 2 1]))));
expect_error('badArgument', '4 x 4', @() mesh.clearance(mesh, 'Transform', eye(3)));
expect_error('badArgument', 'other must', @() mesh.clearance(tetrahedron()));
end

function farthest_points()
cloud = nearfield.CloudIndex([[0; 1; 2; 3; 4; NaN], zeros(6, 2)]);
assert(isequal(cloud.farthest(4), [1; 5; 3; 2]) && isequal(cloud.farthest(2, 'Start', 4), [4; 1]));
expect_error('badArgument', 'from 1, not 6', @() cloud.farthest(2, 'Start', 6));
expect_error('badArgument', 'count must', @() cloud.farthest(1e15));
end

function mesh_properties()
FV = tetrahedron();
mesh = nearfield.MeshIndex(FV.vertices, FV.faces(1:3, :), 'Device', 'cpu');
about = mesh.description;
assert(~about.closed && about.area == 24 && about.boundary_edges == 3 && isequal(about.max, [4 4 4]));
assert(~about.solid && about.sheets == 1 && about.cracks == 0 && ~about.self_intersecting);
assert(abs(mesh.winding_number([9 9 9], 'Tolerance', 0.01) - mesh.winding_number([9 9 9])) <= 0.01);
assert(strcmp(mesh.sign_rule('auto'), 'auto') && strcmp(mesh.device, 'cpu') && mesh.memory_bytes > 0);
end

function a_turned_face_warns_once()
FV = tetrahedron();
FV.faces(4, :) = fliplr(FV.faces(4, :));
mesh = nearfield.MeshIndex(FV);
state = warning('error', 'nearfield:meshWarning');
restore = onCleanup(@() warning(state));
expect_error('meshWarning', '1 of 4', @() mesh.distance([0 0 9]));
assert(mesh.distance([0 0 9]) == 5);
end

function cloud_queries()
cloud = nearfield.CloudIndex(struct('points', [0 0 0; 3 4 0; 3 0 0; NaN 0 0]));
assert(cloud.count == 4 && cloud.memory_bytes > 0);
assert(isequal(cloud.nearest('self', 2, 'Radius', 4, 'ExcludeSelf', true), ...
    struct('distance', [3 Inf; 4 Inf; 3 4; Inf Inf], 'index', [3 0; 3 0; 1 2; 0 0], 'count', [1; 1; 2; 0])));
assert(isequal(cloud.within('Self', 4, 'ExcludeSelf', 1), ...
    struct('offsets', [1; 2; 3; 5; 5], 'distance', [3; 4; 3; 4], 'index', [3; 3; 1; 2])));
assert(isequal(cloud.count_within([0 0 0; 9 9 9], 3), [2; 0]));
assert(isequal(cloud.normals([1 1 1]), [0 0 1]));
assert(isequal(cloud.normals([1 1 1], 'Viewpoint', single([0; 0; -9])), [0 0 -1]));
assert(isequaln(cloud.normals([1 1 1], 'K', 3, 'Radius', 2, 'Axis', [0 0 1]), NaN(1, 3)));
assert(isequaln(cloud.distance([3 4 2; 3 4 3], 'MaxDistance', 2), [2; NaN]));
assert(cloud.distance([2 1 2], 'Plane', 3) == 2);
end

function neighbours_match_a_brute_force()
rand('state', 2); %#ok<RAND>
[points, queries] = deal(floor(20 * rand(300, 3)), floor(20 * rand(5000, 3)));
[squares, order] = sort(sum(queries .^ 2, 2) + sum(points .^ 2, 2)' - 2 * queries * points', 2);
cloud = nearfield.CloudIndex(points);
found = cloud.nearest(queries, 40);
assert(isequal(found.index, order(:, 1:40)) && isequal(found.distance, sqrt(squares(:, 1:40))));
found = cloud.within(queries, 3);
order = order';
assert(isequal(found.index, order(squares' <= 9)) && isequal(diff(found.offsets), sum(squares <= 9, 2)));
end

function empty_inputs()
[mesh, cloud] = deal(nearfield.MeshIndex(tetrahedron()), nearfield.CloudIndex([]));
assert(isequal(size(getfield(mesh.closest([]), 'point')), [0 3]));
assert(isequal(cloud.nearest([1 2 3], 1), struct('distance', Inf, 'index', 0, 'count', 0)));
assert(isequal(size(getfield(cloud.nearest([], 5), 'index')), [0 5]));
assert(isequal(getfield(cloud.within('self', 1), 'offsets'), 1));
end

function each_name_has_help()
for class_name = {'nearfield.MeshIndex', 'nearfield.CloudIndex'}
    text = help(class_name{1});
    names = regexp(text, '= (?:mesh|cloud)\.(\w+)\(', 'tokens');
    assert(numel(names) >= 5);
    for name = names
        assert(~isempty(strfind(help([class_name{1}, '.', name{1}{1}]), upper(name{1}{1}))));
    end
end
for name = {'point2trimesh', 'nearfield.read', 'nearfield.build', 'nearfield.devices', 'nearfield.version'}
    assert(~isempty(strfind(help(name{1}), upper(regexprep(name{1}, '.*\.', '')))));
end
end
