function tests = test_clear()
% Alone in its file, as Octave forgets the other functions of a file that is cleared.
tests = {@objects_survive_clear_mex};
end

function objects_survive_clear_mex()
[mesh, cloud] = deal(nearfield.MeshIndex(tetrahedron()), nearfield.CloudIndex([0 0 0]));
clear mex
clear nearfield_mex
% This is what unloads MEX files in Octave.
clear functions
assert(mesh.distance([0 0 9]) == 5 && mesh.description.closed && cloud.count_within('self', 1) == 1);
id = mesh.id;
clear mesh
expect_error('deleted', 'deleted', @() nearfield_mex('mesh_describe', id));
end
