package filters

import (
	"context"
	"net"
	"time"

	"natron/internal/module"
	"natron/minion/host"
	"natron/sls/render/py"
)

const connectTime = 2 * time.Second

// checkDNS resolves a name to the first of its addresses that takes a connection, or else to the first of all.
func checkDNS(ctx context.Context, _ *host.View, x any, a py.Args) any {
	p := a.Bind("port", "safe?", "ipv6?")
	family := "ip"
	if p.Get(2) == false {
		family = "ip4"
	}
	found := py.Map(py.Must(net.DefaultResolver.LookupIP(ctx, family, py.AsText(x))), net.IP.String)
	if p.Bool(2) {
		if v6 := addresses(py.Map(found, func(text string) any { return text }), 6, ""); len(v6) > 0 {
			found = py.Map(v6, address.String)
		}
	}
	dialer := net.Dialer{Timeout: connectTime}
	for _, candidate := range found {
		if conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(candidate, py.Str(p.Get(0)))); err == nil {
			_ = conn.Close()
			return bracket(candidate)
		}
	}
	return bracket(found[0])
}

func queryHTTP(ctx context.Context, v *host.View, x any, a py.Args) any {
	named := a.Named.Copy()
	if len(a.Positional) > 0 {
		named.Put("method", py.Args{Positional: a.Positional}.Bind("method").Get(0))
	}
	args := module.Args{Positional: []any{py.AsText(x)}, Named: py.AsDict(py.Data(named, py.Refuse))}
	return py.Must(v.Call(ctx, "http.query", args)).Value
}
