function build()
%BUILD Compiles the nearfield library and its gateway, in MATLAB or in Octave.
%   nearfield.build needs Rust (https://rustup.rs), and a C compiler that mex can use; for Octave
%   on Debian that is the package octave-dev. The first build takes a few minutes.
%
%   Afterwards the folder that holds point2trimesh.m is all that is needed, wherever it is.

root = fileparts(fileparts(fileparts(mfilename('fullpath'))));
if ~exist(fullfile(root, 'Cargo.toml'), 'file')
    error('nearfield:build', 'nearfield.build needs its folder to lie in the source of nearfield');
end
was_loaded = mislocked('nearfield_mex');

% Relative paths have no spaces, which the compilers' scripts would split.
start = pwd;
back = onCleanup(@() cd(start));
cd(root);
[library, needs] = build_library();
build_gateway(library, needs);
clear back

if was_loaded
    disp('nearfield is built. Restart to replace the gateway that is in use.');
else
    clear nearfield_mex
    rehash();
    fprintf('nearfield %s is built.\n', nearfield.version());
end
end

function [library, needs] = build_library()
cargo = 'cargo';
if isunix()
    % A desktop launcher does not set the shell's path, and MATLAB's own libraries break other programs.
    cargo = 'PATH="$PATH:$HOME/.cargo/bin" cargo';
    if ~is_octave()
        cargo = ['env -u LD_LIBRARY_PATH ', cargo];
    end
end
[status, ~] = system([cargo, ' --version 2>&1']);
if status ~= 0
    error('nearfield:build', 'cargo was not found; install Rust from https://rustup.rs');
end
list = 'target/release/native-static-libs.txt';
if system([cargo, ' rustc --release --locked --package nearfield-capi --target-dir target', ...
        ' --crate-type staticlib -- --print native-static-libs=', list]) ~= 0
    error('nearfield:build', 'cargo could not build the library; its messages are above');
end
needs = strtrim(fileread(list));
library = 'target/release/libnearfield.a';
if ~exist(library, 'file')
    library = 'target/release/nearfield.lib';
end
end

function build_gateway(library, needs)
sources = dir('matlab/gateway/*.c');
inputs = [strcat('matlab/gateway/', {sources.name}), {'-Icrates/nearfield-capi/include', library}];
if isunix() && ~ismac()
    % Threads may run the library's code until the process ends, so it must stay mapped.
    needs = [needs, ' -Wl,-z,nodelete,--gc-sections,--exclude-libs,ALL'];
end
if ~is_octave()
    mex('-outdir', 'matlab', '-output', 'nearfield_mex', ['LINKLIBS=$LINKLIBS ', needs], inputs{:});
    return
end
flags = strsplit(needs, ' ');
[messages, status] = mkoctfile('--mex', '-o', 'matlab/nearfield_mex', inputs{:}, flags{:});
if status ~= 0
    error('nearfield:build', 'mkoctfile could not build the gateway. %s', messages);
end
end

function answer = is_octave()
answer = exist('OCTAVE_VERSION', 'builtin') > 0;
end
