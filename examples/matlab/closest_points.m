% Plots a mesh, some points, and the closest point of each.
% Run nearfield.build once before this.

addpath(fullfile(fileparts(fileparts(fileparts(mfilename('fullpath')))), 'matlab'));

% A hilly surface, and a wavy ring of points above and below it.
[x, y] = meshgrid(-3:0.5:3);
FV.vertices = [x(:), y(:), 0.5 * sin(x(:)) .* cos(y(:))];
corner = find(x < 3 & y < 3);
right = corner + size(x, 1);
FV.faces = [corner, right, right + 1; corner, right + 1, corner + 1];
turn = 2 * pi * (1:36)' / 36;
points = [2.2 * cos(turn), 2.2 * sin(turn), 0.4 + 1.4 * sin(3 * turn)];

[distances, surface_points] = point2trimesh(FV, 'QueryPoints', points);

figure;
hold on;
ends = @(column) [points(:, column), surface_points(:, column)]';
plot3(ends(1), ends(2), ends(3), 'Color', [0.3 0.3 0.3]);
mark = @(rows, colour, width) plot3(rows(:, 1), rows(:, 2), rows(:, 3), 'o', ...
    'MarkerSize', width, 'MarkerFaceColor', colour, 'MarkerEdgeColor', colour);
marks = [mark(points(distances >= 0, :), [0.8 0.2 0.1], 6), ...
    mark(points(distances < 0, :), [0.1 0.35 0.8], 6), mark(surface_points, [0 0 0], 3)];
% Drawn last, the mesh lets what lies under it show through.
patch(FV, 'FaceColor', [0.85 0.87 0.9], 'EdgeColor', [0.55 0.57 0.6], 'FaceAlpha', 0.5);
legend(marks, 'Above', 'Below', 'Closest points');
title(sprintf('Signed distances from %.2f to %.2f', min(distances), max(distances)));
axis equal tight;
view(-35, 25);
