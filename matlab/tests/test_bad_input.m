function tests = test_bad_input()
tests = {@shapes_and_types, @face_indices, @names, @settings, @too_much_to_hold, @the_gateway_itself};
end

% The next call must work too.
function refuse(identifier, words, call)
expect_error(identifier, words, call);
assert(point2trimesh(tetrahedron(), 'QueryPoints', [0 0 9]) == 5);
end

function values = odd_values()
values = {[1 2], [1; 2; 3], ones(2, 3, 2), zeros(3, 0), [1i 2 3], sparse([1 2 3]), 'abc', true(1, 3), {1, 2, 3}, ...
    struct('x', {1, 2, 3}), @sin, containers.Map()};
end

function shapes_and_types()
FV = tetrahedron();
[mesh, cloud] = deal(nearfield.MeshIndex(FV), nearfield.CloudIndex(FV.vertices));
for value = odd_values()
    odd = value{1};
    refuse('badArgument', 'faces', @() point2trimesh(FV, 'Faces', odd));
    refuse('badArgument', 'vertices', @() point2trimesh(FV, 'Vertices', odd));
    refuse('badArgument', 'points', @() point2trimesh(FV, 'QueryPoints', odd));
    if ~isequal(odd, [1 2]) && ~isequal(odd, [1; 2; 3])
        refuse('badArgument', 'points', @() nearfield.CloudIndex(odd));
    end
    refuse('badArgument', 'directions', @() mesh.raycast([0 0 0], odd));
    refuse('badArgument', 'queries', @() cloud.within(odd, 1));
    refuse('badArgument', 'k must', @() cloud.nearest('self', odd));
end
end

function face_indices()
FV = tetrahedron();
for index = {0, 5, -1, 2 ^ 32 + 1, 1e300, int8(-1), intmax('uint64')}
    refuse('badMesh', 'face 2 names vertex', @() point2trimesh(FV, 'Faces', [1 2 3; 1 2 index{1}]));
end
for index = [1.5, 1 + eps, NaN, Inf]
    refuse('badMesh', 'no whole number', @() point2trimesh(FV, 'Faces', [1 2 index]));
end
refuse('badMesh', 'no face', @() point2trimesh('QueryPoints', [1 2 3]));
FV.vertices(4, 1) = NaN;
refuse('badMesh', 'uses vertex 4', @() nearfield.MeshIndex(FV));
end

function names()
FV = tetrahedron();
refuse('unknownName', 'Colour', @() point2trimesh(FV, 'Colour', 1));
refuse('unknownName', 'normals', @() point2trimesh(setfield(FV, 'normals', 1)));
refuse('unknownName', 'fast', @() point2trimesh(FV, 'Algorithm', 'fast'));
refuse('unknownName', 'gpu', @() point2trimesh(FV, 'Device', 'gpu'));
refuse('unknownName', '2014', @() point2trimesh(FV, 'Outputs', '2014'));
refuse('ambiguousName', 'parallel, parallel_', @() point2trimesh(FV, 'Algorithm', 'par'));
refuse('ambiguousName', 'cpu, cuda', @() point2trimesh(FV, 'Device', 'c'));
refuse('badArgument', 'QueryPoints has no value', @() point2trimesh(FV, 'QueryPoints'));
refuse('badArgument', 'a name', @() point2trimesh(FV.faces, FV.vertices));
refuse('badArgument', 'a name', @() point2trimesh(FV, '', 1));
refuse('badArgument', 'a name', @() point2trimesh([FV, FV]));
refuse('badArgument', 'faces is missing', @() nearfield.MeshIndex(FV.vertices));
refuse('badArgument', 'vertices and faces', @() nearfield.MeshIndex(struct('points', 1)));
end

function settings()
FV = tetrahedron();
[mesh, cloud] = deal(nearfield.MeshIndex(FV), nearfield.CloudIndex(FV.vertices));
for odd = {-1, NaN, [1 2], 'a', 1i}
    refuse('badArgument', 'MaxDistance', @() point2trimesh(FV, 'MaxDistance', odd{1}));
    refuse('badArgument', 'MaxDistance', @() mesh.distance([0 0 0], 'MaxDistance', odd{1}));
    refuse('badArgument', 'UseSubSurface', @() point2trimesh(FV, 'UseSubSurface', odd{1}));
    refuse('badArgument', 'radius', @() cloud.count_within('self', odd{1}));
    refuse('badArgument', 'Threads', @() nearfield.CloudIndex([], 'Threads', odd{1}));
    refuse('badArgument', 'Axis', @() cloud.normals('self', 'Axis', odd{1}));
end
refuse('badArgument', 'whole number', @() cloud.nearest('self', 1.5));
refuse('badArgument', 'own points', @() cloud.nearest([0 0 0], 1, 'ExcludeSelf', true));
refuse('badArgument', 'as many', @() mesh.raycast(ones(2, 3), ones(3, 3)));
refuse('badArgument', 'too many', @() mesh.contains([0 0 0], 'Sign', 'none'));
devices = nearfield.devices();
if ~devices(2).available
    refuse('device', 'cuda', @() point2trimesh(FV, 'Device', 'cuda'));
end
end

function too_much_to_hold()
cloud = nearfield.CloudIndex(zeros(2e5, 3));
refuse('memory', 'more memory than is free', @() cloud.nearest('self', 1e9));
refuse('memory', 'more memory than is free', @() cloud.nearest('self', 2 ^ 53));
refuse('memory', 'count_within', @() cloud.within('self', 1));
end

function the_gateway_itself()
refuse('badArgument', 'command', @() nearfield_mex());
refuse('badArgument', 'command', @() nearfield_mex('mesh_distance'));
cloud = nearfield_mex('cloud_new', [], 'cpu', [], [], []);
free = onCleanup(@() nearfield_mex('free_object', cloud));
for id = [odd_values(), {uint64(0), cloud, cloud + 1}]
    refuse('deleted', 'deleted', @() nearfield_mex('mesh_describe', id{1}));
end
end
