function tests = test_lifetime()
tests = {@a_deleted_object_fails_clearly, @an_unloaded_gateway_fails_clearly};
if exist('/proc/self/clear_refs', 'file')
    tests = [tests, {@no_index_leaks, @no_call_leaks, @queries_are_not_copied}];
end
end

function a_deleted_object_fails_clearly()
[mesh, other, cloud] = deal(nearfield.MeshIndex(tetrahedron()), nearfield.MeshIndex(tetrahedron()), ...
    nearfield.CloudIndex([0 0 0]));
copy = mesh;
delete(mesh);
delete(mesh);
delete(cloud);
% MATLAB refuses a deleted handle itself, with an identifier of its own.
if exist('OCTAVE_VERSION', 'builtin')
    expect_error('deleted', 'deleted', @() copy.distance([0 0 9]));
    expect_error('deleted', 'deleted', @() copy.description);
    assert(~isempty(strfind(evalc('disp(copy)'), 'deleted')));
    expect_error('deleted', 'deleted', @() cloud.nearest('self', 1));
else
    assert(~isvalid(copy) && ~isvalid(cloud));
end
assert(other.distance([0 0 9]) == 5);
end

function an_unloaded_gateway_fails_clearly()
old = nearfield.MeshIndex(tetrahedron());
munlock('nearfield_mex');
clear nearfield_mex
new = nearfield.MeshIndex(tetrahedron());
expect_error('deleted', 'unloaded', @() old.distance([0 0 9]));
delete(old);
assert(new.distance([0 0 9]) == 5);
end

function bytes = memory_figure(name)
bytes = 1024 * str2double(regexp(fileread('/proc/self/status'), [name, ':\s*(\d+)'], 'tokens', 'once'));
end

function use_and_misuse(FV)
mesh = nearfield.MeshIndex(FV);
cloud = nearfield.CloudIndex(FV.vertices);
[~, ~, ~, ~] = point2trimesh(FV, 'QueryPoints', FV.vertices + 0.1);
cloud.within('self', 2);
expect_error('badArgument', 'points', @() point2trimesh(FV, 'QueryPoints', [1 2]));
expect_error('unknownName', 'Sign', @() mesh.closest(FV.vertices, 'Sign', 'left'));
end

function no_index_leaks()
FV = nearfield.read(source_file('examples', 'data', 'b9_mesh.ply'));
used = zeros(1, 120);
for at = 1:numel(used)
    use_and_misuse(FV);
    used(at) = memory_figure('VmRSS');
end
% An index of this mesh takes 2.5 MB.
assert(min(used(101:120)) - max(used(1:20)) < 10e6, 'the memory grew from %g to %g', used(20), used(end));
end

function no_call_leaks()
mesh = nearfield.MeshIndex(tetrahedron(), 'Device', 'cpu');
[id, name] = deal(mesh.id, repmat('a', 1, 1e6));
before = memory_figure('VmRSS');
for at = 1:50000
    nearfield_mex('mesh_describe', id);
    nearfield_mex('mesh_closest', id, [0 0 9], 'auto', []);
end
for at = 1:100
    expect_error('unknownName', 'Sign', @() mesh.distance([0 0 9], 'Sign', name));
end
growth = memory_figure('VmRSS') - before;
assert(growth < 5e6, 'the memory grew by %g', growth);
end

function queries_are_not_copied()
mesh = nearfield.MeshIndex(tetrahedron(), 'Device', 'cpu');
% With so many, each buffer is too large for the allocator to keep.
points = rand(1e7, 3);
file = fopen('/proc/self/clear_refs', 'w');
fprintf(file, '5');
fclose(file);
before = memory_figure('VmHWM');
mesh.distance(points);
% Sorting the points and their distances take 24 bytes each. A copy would add 24 more.
growth = (memory_figure('VmHWM') - before) / size(points, 1);
assert(growth > 0 && growth < 36, 'the peak grew by %g bytes a point', growth);
end
