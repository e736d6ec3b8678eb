#!/usr/bin/env escript
%% A TLS client or server on Erlang's own library. Arguments: client|server PORT CA CERT KEY
%%! +S 1 +sbwt none +sbwtdcpu none +sbwtdio none
%% Those flags keep idle schedulers from spinning, which on a busy machine takes seconds.

main([Role, Port, Authority, Certificate, Key]) ->
    {ok, _} = application:ensure_all_started(ssl),
    Options = [binary, {active, false}, {verify, verify_peer}, {cacertfile, Authority},
               {certfile, Certificate}, {keyfile, Key}],
    run(Role, list_to_integer(Port), Options).

run("client", Port, Options) ->
    {ok, Socket} = ssl:connect({127, 0, 0, 1}, Port,
                               [{server_name_indication, "localhost"} | Options]),
    ok = ssl:send(Socket, "GET / HTTP/1.0\r\nHost: localhost\r\n\r\n"),
    print(Socket);
run("server", Port, Options) ->
    {ok, Listener} = ssl:listen(Port, [{ip, {127, 0, 0, 1}}, {reuseaddr, true},
                                       {fail_if_no_peer_cert, true} | Options]),
    serve(Listener).

print(Socket) ->
    case ssl:recv(Socket, 0) of
        {ok, Bytes} -> io:put_chars(Bytes), print(Socket);
        {error, _} -> ok
    end.

serve(Listener) ->
    {ok, Plain} = ssl:transport_accept(Listener),
    case ssl:handshake(Plain) of
        {ok, Socket} ->
            ssl:recv(Socket, 0),
            ssl:send(Socket, "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n"),
            ssl:close(Socket);
        {error, Reason} -> io:format("~p~n", [Reason])
    end,
    serve(Listener).
