function FV = tetrahedron()
%TETRAHEDRON The corner of the first octant, cut off at 4 along each axis.

FV = struct('faces', [1 3 2; 1 2 4; 1 4 3; 2 3 4], 'vertices', [0 0 0; 4 0 0; 0 4 0; 0 0 4]);
end
