function show(index, names)
%SHOW Displays these properties of an index, or why they cannot be had.

fprintf('  %s\n', class(index));
try
    for name = names
        values.(name{1}) = index.(name{1});
    end
    disp(values);
catch failure
    fprintf('    %s\n', failure.message);
end
end
