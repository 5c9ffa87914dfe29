function warn(identifier, lines)
%WARN Gives a warning for each line of a text.

for line = strsplit(lines, sprintf('\n'))
    if ~isempty(line{1})
        warning(identifier, '%s', line{1});
    end
end
end
