function tests = test_vulkan()
devices = nearfield.devices();
tests = {@an_absent_device_is_named};
if any(strcmp({devices.device}, 'vulkan') & [devices.available]) || ~isempty(getenv('NEARFIELD_REQUIRE_VULKAN'))
    tests = {@meshes_answer_as_on_the_cpu, @clouds_answer_as_on_the_cpu};
end
end

function an_absent_device_is_named()
expect_error('device', 'vulkan', @() nearfield.CloudIndex([0 0 0], 'Device', 'vulkan'));
end

function meshes_answer_as_on_the_cpu()
[cpu, gpu] = deal(nearfield.MeshIndex(tetrahedron(), 'Device', 'cpu'), ...
    nearfield.MeshIndex(tetrahedron(), 'Device', 'vulkan'));
points = [1 1 -2; 7 0 -4; 1 1 0.5];
answers = @(mesh) {mesh.raycast(points, [0 0 1]), mesh.contains(points), mesh.winding_number(points), ...
    mesh.distance(points), mesh.closest(points)};
assert(isequaln(answers(gpu), answers(cpu)) && strcmp(gpu.device, 'vulkan'));
end

function clouds_answer_as_on_the_cpu()
points = sin(reshape(1:300, 100, 3) .^ 2);
[cpu, gpu] = deal(nearfield.CloudIndex(points, 'Device', 'cpu'), nearfield.CloudIndex(points, 'Device', 'vulkan'));
answers = @(cloud) {cloud.nearest('self', 4), cloud.within('self', 0.5), cloud.count_within('self', 0.5), ...
    cloud.normals('self'), cloud.distance(-points)};
assert(isequal(answers(gpu), answers(cpu)) && strcmp(gpu.device, 'vulkan'));
end
