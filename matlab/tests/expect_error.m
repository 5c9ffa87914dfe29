function expect_error(identifier, words, call)
%EXPECT_ERROR Fails unless CALL raises nearfield:IDENTIFIER, with WORDS in its message.

try
    call();
catch failure
    assert(strcmp(failure.identifier, ['nearfield:', identifier]) && ~isempty(strfind(failure.message, words)), ...
        '%s raised %s: %s', func2str(call), failure.identifier, failure.message);
    return
end
error('%s raised no error', func2str(call));
end
