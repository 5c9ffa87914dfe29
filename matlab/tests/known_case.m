function [FV, points, distances] = known_case(name)
%KNOWN_CASE One of the conformance suite's cases, numbered from 1.

cases = jsondecode(fileread(source_file('crates', 'nearfield', 'tests', 'conformance', 'cases.json')));
found = cases(strcmp({cases.name}, name));
FV = struct('faces', found.faces + 1, 'vertices', found.vertices);
points = found.points;
distances = found.distance;
end
