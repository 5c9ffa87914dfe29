function path = source_file(varargin)
%SOURCE_FILE The path of a file of the project.

path = fullfile(fileparts(fileparts(fileparts(mfilename('fullpath')))), varargin{:});
end
