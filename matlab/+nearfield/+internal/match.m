function name = match(text, names, what)
%MATCH The entry of NAMES that TEXT equals or is a prefix of, ignoring case and underscores.

if isempty(names)
    error('nearfield:badArgument', 'there are too many inputs');
elseif ~ischar(text) || ~isrow(text) || isempty(text)
    error('nearfield:badArgument', '%s must be one of %s, not a value of class %s', ...
        what, listed(names), class(text));
end
key = text(text ~= '_');
keys = strrep(names, '_', '');
fits = strcmpi(key, keys);
if ~any(fits) && ~isempty(key)
    fits = strncmpi(key, keys, numel(key));
end
if ~any(fits)
    error('nearfield:unknownName', '%s must be one of %s, not ''%s''', what, listed(names), text);
elseif nnz(fits) > 1
    error('nearfield:ambiguousName', '''%s'' could be any of %s', text, listed(names(fits)));
end
name = names{fits};
end

function text = listed(names)
text = strjoin(reshape(names, 1, []), ', ');
end
