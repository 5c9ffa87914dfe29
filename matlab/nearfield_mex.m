function varargout = nearfield_mex(varargin) %#ok<STOUT>
%NEARFIELD_MEX The gateway to the nearfield library, which NEARFIELD.BUILD compiles.
%   It is not a public interface: use POINT2TRIMESH, NEARFIELD.MESHINDEX or NEARFIELD.CLOUDINDEX.

% The compiled file takes the place of this one.
error('nearfield:notBuilt', 'nearfield has not been built yet; run nearfield.build');
end
